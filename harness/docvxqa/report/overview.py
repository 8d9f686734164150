"""One figure of every claim's deciding difference, in every set-up, beside the paper's own effect."""

from collections.abc import Sequence
from typing import Any

from docvxqa.analysis import MARGIN
from docvxqa.report.matrix import Summary
from docvxqa.report.verdicts import Record
from docvxqa.show import GREY, PALETTE, panels
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

CHANGES = {
    "beats-baselines": "The mask, against attention and Grad-CAM",
    "beats-prior": "The mask, against the prior",
    "explains-the-model": "Against the prior, in answers that survive",
    "adds-to-teacher": "The mask, against a copy of the prior",
    "minimality-collapses": "The size penalty, in area (relative)",
    "minimality-costs": "The size penalty",
    "prior-restores": "Learning from the prior",
    "k-monotone": "Most boxes, against fewest",
    "boxes-help": "Cutting the mask into boxes",
    "utility-cost": "Mask training, on whole pages",
    "decoder-frozen": "Letting the decoder train",
    "gamma-beta": "The paper's γ and β, against the code's",
    "gamma-beta-area": "The same, in area (relative)",
}
MARKERS = "os^D"


def tested(summary: Summary) -> dict[str, Record]:
    return {name: record for name, record in summary["verdicts"].items() if record["verdict"] != "untestable"}


def overview(summaries: Sequence[Summary]) -> Figure:
    """A claim that a set-up cannot test has no mark."""
    names = [name for name in CHANGES if any(name in tested(summary) for summary in summaries)]
    figure, ((panel,),) = panels(1, 1, width=6.4, height=2 + 0.33 * len(names))
    panel.axvspan(-MARGIN, MARGIN, color="#e6e6e6", lw=0)
    panel.axvline(0, color=GREY, lw=0.6)
    handles = [Line2D([], [], color="black", marker="x", lw=0, label="The paper, with its own models")]
    for place, summary in enumerate(summaries):
        style: dict[str, Any] = {"color": PALETTE[place % len(PALETTE)], "marker": MARKERS[place % len(MARKERS)]}
        label = f"{summary.get('title', summary['profile'])}: {summary['data']}; {summary['reader']}"
        label += ";\nour warm-started variant" if summary["warm_start"] else ""
        handles.append(Line2D([], [], label=label, ms=4, **style))
        for row, name in enumerate(names):
            y = row + 0.22 * (place - (len(summaries) - 1) / 2)
            if record := tested(summary).get(name):
                panel.plot([record["low"], record["high"]], [y, y], color=style["color"])
                panel.plot(record["difference"], y, ms=4, **style)
                if record["paper_effect"] is not None:
                    panel.plot(record["paper_effect"], row, "x", color="black", zorder=3)
    panel.set_yticks(range(len(names)), [CHANGES[name] for name in names], size=9)
    panel.set(ylim=(len(names) - 0.4, -0.6), xlabel="Change in the score, with its 95% interval.\nGrey is negligible.")
    panel.locator_params(axis="x", nbins=5)
    panel.grid(axis="y", color="#f2f2f2")
    figure.legend(handles=handles, loc="outside upper left", frameon=False, fontsize=8.5)
    return figure
