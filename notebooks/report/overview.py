"""One figure of every claim's deciding difference, in every set-up, beside the paper's own effect."""

from collections.abc import Sequence
from typing import Any

from docvxqa.analysis import MARGIN, QUESTIONS
from docvxqa.show import GREY, PALETTE, panels
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from report.matrix import Summary

CHANGES = {
    "beats-baselines": "The mask, against the closest baseline",
    "beats-prior": "The mask, against the prior",
    "explains-the-model": "The same, in answers that survive",
    "minimality-collapses": "Adding minimality: area (relative)",
    "minimality-costs": "Adding minimality: accuracy",
    "prior-restores": "Adding the prior: accuracy",
    "k-monotone": "Most boxes, against fewest",
    "boxes-help": "Post-processing",
    "utility-cost": "Mask training: accuracy on whole pages",
    "decoder-frozen": "Letting the decoder train",
    "gamma-beta": "Eq. 3's γ and β",
    "gamma-beta-area": "Eq. 3's γ and β: area (relative)",
}
MARKERS = "os^D"


def overview(summaries: Sequence[Summary]) -> Figure:
    """A claim that a set-up cannot test has no mark."""
    shown = [s["verdicts"] for s in summaries]
    names = [name for name in QUESTIONS if any(own[name]["verdict"] != "untestable" for own in shown)]
    figure, ((panel,),) = panels(1, 1, width=8, height=1.5 + 0.27 * len(names))
    panel.axvspan(-MARGIN, MARGIN, color="#eeeeee", lw=0)
    panel.axvline(0, color=GREY, lw=0.6)
    handles = [Line2D([], [], color="black", marker="x", lw=0, label="The paper, with its own models")]
    for place, (summary, verdicts) in enumerate(zip(summaries, shown, strict=True)):
        style: dict[str, Any] = {
            "color": PALETTE[place % len(PALETTE)],
            "marker": MARKERS[place % len(MARKERS)],
            "ms": 5,
        }
        handles.append(
            Line2D(
                [],
                [],
                label=f"{summary.get('title', summary['profile'])}: {summary['reader']}; {summary['data']}",
                **style,
            )
        )
        for row, record in enumerate(verdicts[name] for name in names):
            y = row + 0.3 * (place - (len(summaries) - 1) / 2)
            if record["verdict"] != "untestable":
                panel.plot([record["low"], record["high"]], [y, y], color=style["color"])
                panel.plot(record["difference"], y, **style)
            if record["paper_effect"] is not None:
                panel.plot(record["paper_effect"], row, "x", color="black", zorder=3)
    panel.set(yticks=range(len(names)), yticklabels=[CHANGES[name] for name in names], ylim=(len(names) - 0.4, -0.6))
    panel.set(xlabel="Change in the score, with its 95% interval. Grey is negligible.")
    panel.grid(axis="y", color="#f2f2f2")
    figure.legend(handles=handles, loc="outside lower center", frameon=False, fontsize=9)
    return figure
