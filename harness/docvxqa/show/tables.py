"""Tables for reading."""

from dataclasses import dataclass

import pandas as pd
from docvxqa.analysis.differences import metric_name
from docvxqa.core.variant import named
from docvxqa.show.style import SEES_GOLD


@dataclass(frozen=True)
class Shown:
    """A whole table, without its index and its empty columns. Every cell is escaped."""

    table: pd.DataFrame
    digits: int = 3

    @property
    def filled(self) -> pd.DataFrame:
        is_empty = self.table.isna() | self.table.astype(str).eq("")
        filled = self.table.loc[:, ~is_empty.all()] if len(self.table) else self.table
        texts = filled.select_dtypes(exclude=["number", "bool"]).astype(object)
        return filled.assign(
            **texts.where(texts.notna(), "").map(lambda cell: named(cell) if isinstance(cell, str) else cell)
        )

    def options(self) -> dict:
        return {"index": False, "na_rep": "", "float_format": f"{{:.{self.digits}f}}".format}

    def _repr_html_(self) -> str:
        return self.filled.to_html(border=0, justify="left", **self.options())

    def __repr__(self) -> str:
        return self.filled.to_string(**self.options())


def readable(table: pd.DataFrame, *more: str) -> pd.DataFrame:
    """A table of means as text, with intervals and the columns named in `more`. No column is empty throughout."""

    def with_interval(metric: str) -> list[str]:
        columns = (table[name] for name in (metric, f"{metric}_low", f"{metric}_high"))
        return [f"{mean:.2f} [{low:.2f}, {high:.2f}]" for mean, low, high in zip(*columns, strict=True)]

    shown = table[["dataset", "method", "setting", "judge", "n"]].replace({"method": {"prior": SEES_GOLD}})
    shown = shown.assign(Accuracy=with_interval("accuracy"), ANLS=with_interval("anls"))
    filled = table.dropna(axis=1, how="all")
    counted = ["no_answer"] if "no_answer" in filled and filled.no_answer.any() else []
    for metric in ("pixel_ratio", *(name for name in ("survives", *counted, *more) if name in filled)):
        shown[metric_name(metric)] = table[metric].map("{:.2f}".format, na_action="ignore").fillna("")
    order = {name: place for place, name in enumerate(table.dataset.unique())}
    return shown.sort_values("dataset", key=lambda names: names.map(order), kind="stable")
