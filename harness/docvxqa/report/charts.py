"""Charts that follow from a stage's means alone, so that a committed run's can be drawn again."""

import pandas as pd
from docvxqa.analysis import score_of
from docvxqa.report.names import method_name, set_name
from docvxqa.show import bars, curves, dots
from matplotlib.figure import Figure

CHARTED = ("table1", "table2", "table5", "fidelity/curves", "fidelity/evidence")
RECALLS = ["answer_recall", "context_recall"]


def table_chart(stage: str, table: pd.DataFrame) -> Figure:
    score = score_of(table)
    table = table.assign(dataset=table.dataset.map(set_name))
    if stage == "table2":
        return bars(table[table.cut.notna()], ["accuracy", "pixel_ratio", *RECALLS], names=method_name)
    if stage == "table5":
        return curves(table, "k", ["accuracy", "anls", "pixel_ratio"], "dataset", "method", log_x=True)
    if stage == "fidelity/evidence":
        return bars(table, [*RECALLS, "iou", "pointing"], names=method_name)
    equal = table[table.area.notna() & table.k.isna()]
    if equal.area.nunique() == 1:
        return dots(equal, score, names=method_name)
    return curves(equal, "pixel_ratio", [score], names=method_name)
