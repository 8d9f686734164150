"""The charts of the three tables, from their means alone, so that a committed run's can be drawn again."""

import pandas as pd
from docvxqa.analysis import score_of
from docvxqa.show import bars, curves, dots
from matplotlib.figure import Figure

from report.names import method_name


def table_chart(stage: str, table: pd.DataFrame) -> Figure:
    if stage == "table2":
        ys = ["accuracy", "pixel_ratio", "answer_recall", "context_recall"]
        return bars(table[table.cut.notna()], ys, names=method_name)
    if stage == "table5":
        return curves(table, "k", ["accuracy", "anls", "pixel_ratio"], "dataset", "method", log_x=True)
    equal = table[table.area.notna()]
    if equal.area.nunique() == 1:
        return dots(equal, score_of(equal), names=method_name)
    return curves(equal, "pixel_ratio", [score_of(equal)], names=method_name)
