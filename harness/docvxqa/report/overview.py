"""One figure of every claim's deciding difference, in every set-up, beside the paper's own effect."""

from collections.abc import Sequence
from textwrap import fill
from typing import Any

from docvxqa.analysis import MARGIN
from docvxqa.report.matrix import Summary, questions_in
from docvxqa.report.verdicts import Record
from docvxqa.show import GREY, PALETTE, panels
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

MARKERS = "os^D"


def tested(summary: Summary) -> dict[str, Record]:
    return {name: record for name, record in summary["verdicts"].items() if record["verdict"] != "untestable"}


def overview(summaries: Sequence[Summary]) -> Figure:
    """A claim that a set-up cannot test has no mark."""
    questions = questions_in(summaries)
    names = list(questions)
    figure, ((panel,),) = panels(1, 1, width=5.2, height=2 + 0.46 * len(names))
    panel.axvspan(-MARGIN, MARGIN, color="#e6e6e6", lw=0)
    panel.axvline(0, color=GREY, lw=0.6)
    handles = [Line2D([], [], color="black", marker="x", lw=0, label="The paper, with its own models")]
    for place, summary in enumerate(summaries):
        style: dict[str, Any] = {"color": PALETTE[place % len(PALETTE)], "marker": MARKERS[place % len(MARKERS)]}
        label = f"{summary.get('title', summary['profile'])}: {summary['data']}; {summary['reader']}"
        handles.append(Line2D([], [], label=fill(label, 66), ms=4, **style))
        for row, name in enumerate(names):
            y = row + 0.18 * (place - (len(summaries) - 1) / 2)
            if record := tested(summary).get(name):
                panel.plot([record["low"], record["high"]], [y, y], color=style["color"])
                panel.plot(record["difference"], y, ms=4, **style)
                if record["paper_effect"] is not None:
                    panel.plot(record["paper_effect"], row, "x", color="black", zorder=3)
    panel.set_yticks(range(len(names)), [fill(question, 34) for question in questions.values()], size=9)
    panel.set(
        xlim=(-1.02, 1.02),
        ylim=(len(names) - 0.4, -0.6),
        xlabel="The deciding difference, with its\n95% interval. Grey is negligible.",
    )
    panel.locator_params(axis="x", nbins=5)
    panel.grid(axis="y", color="#f2f2f2")
    figure.legend(handles=handles, loc="outside upper left", frameon=False, fontsize=8.5)
    return figure
