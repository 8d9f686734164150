"""Charts that follow from a stage's means alone, so that a committed run's can be drawn again."""

from textwrap import fill

import numpy as np
import pandas as pd
from docvxqa.analysis import estimate, metric_name, score_of
from docvxqa.report.names import method_name, set_name
from docvxqa.show import PALETTE, bars, curves, dots, panels
from matplotlib.figure import Figure

RECALLS = ["answer_recall", "context_recall"]


def table_chart(stage: str, table: pd.DataFrame) -> Figure:
    score = score_of(table)
    table = table.assign(dataset=table.dataset.map(set_name))
    if stage == "table2":
        return bars(table[table.cut.notna()], ["accuracy", "pixel_ratio", *RECALLS], names=method_name)
    if stage == "table5":
        return curves(table, "k", [score, "pixel_ratio"], log_x=True, names=method_name)
    equal = table[table.area.notna() & table.k.isna()]
    if equal.area.nunique() == 1:
        return dots(equal, score, names=method_name)
    return curves(equal, "pixel_ratio", [score], names=method_name)


def kept_chart(rows: pd.DataFrame) -> Figure:
    """How much of the answer, and of its label, each method keeps, beside its score. The best comes first."""
    measures = {"answer_recall": "The answer kept", "context_recall": "Its label kept"}
    if rows[score_of(rows)].notna().any():  # a slow model may not have been asked
        measures[score_of(rows)] = metric_name(score_of(rows))
    methods = list(rows.groupby("method")[list(measures)[-1]].mean().sort_values(ascending=False).index)
    figure, ((panel,),) = panels(1, 1, width=4.6, height=1.3 + 0.42 * len(methods))
    for place, (metric, label) in enumerate(measures.items()):
        found = [estimate(rows[rows.method == method], metric) for method in methods]
        y = np.arange(len(methods)) + 0.24 * (place - 1)
        panel.hlines(y, *np.transpose([one.interval() for one in found]), color=PALETTE[place])
        panel.plot([one.value for one in found], y, "os^"[place], ms=5, color=PALETTE[place], label=label)
    panel.set_yticks(range(len(methods)), [fill(method_name(method), 18) for method in methods], size=9)
    panel.set_yticks(np.arange(len(methods)) + 0.5, minor=True)
    panel.grid(axis="y", which="minor", color="#e6e6e6")
    panel.set(xlim=(-0.02, 1.02), ylim=(len(methods) - 0.5, -0.5), xlabel="Share, with its 95% interval")
    figure.legend(loc="outside upper left", ncols=3, frameon=False, fontsize=9, columnspacing=0.8, handletextpad=0)
    return figure
