"""What rows say of their data set and of their boxes."""

import pandas as pd
from docvxqa.core.data_sets import data_set


def field_of(rows: pd.DataFrame, name: str) -> set[str]:
    """The values of one of `data_sets.FIELDS`. Rows that lack it have their data set's default."""
    pairs = rows.reindex(columns=["dataset", name]).drop_duplicates().to_numpy()
    return {value if isinstance(value, str) else getattr(data_set(dataset), name) for dataset, value in pairs}


def score_of(rows: pd.DataFrame) -> str:
    """The metric that decides."""
    return "accuracy" if field_of(rows, "scored_by") == {"accuracy"} else "anls"


def with_authors_boxes(rows: pd.DataFrame) -> pd.DataFrame:
    """The mask's rows whose boxes were chosen by attention, as the released code does. Format 4 named them apart."""
    of_mask = rows.method.isin(["docvxqa", "released-boxes"])
    return rows[of_mask & (rows.box_rule == "attention")].assign(method="docvxqa")
