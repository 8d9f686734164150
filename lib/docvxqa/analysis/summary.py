"""From rows to the table of their means."""

import numpy as np
import pandas as pd
from docvxqa.analysis.statistics import estimate
from docvxqa.core.columns import ARM, METRICS, SELECTION

IDENTITY = ["seed", "patch_budget"]  # numbers that are not averaged


def summarise(rows: pd.DataFrame) -> pd.DataFrame:
    """One line per arm. `n` counts questions; each has one row per seed."""
    numbers = rows.select_dtypes("number").dropna(axis=1, how="all")
    averaged = [name for name in numbers if name not in IDENTITY + METRICS + SELECTION]
    lines = []
    for arm, group in rows.groupby(ARM, sort=False):
        line = dict(zip(ARM, arm, strict=True)) | {"n": group.question_id.nunique(), **group[METRICS].mean()}
        for metric in ("anls", "accuracy"):
            interval = estimate(group, metric).interval() if group[metric].notna().any() else (np.nan, np.nan)
            line[f"{metric}_low"], line[f"{metric}_high"] = interval
        line |= {"documents": group.document_id.nunique(), "seeds": group.seed.nunique(), **group[averaged].mean()}
        lines.append(line | dict(group.filter([*SELECTION, "arm"]).iloc[0]))
    return pd.DataFrame(lines, columns=None if lines else [*ARM, "n", *METRICS, "anls_low", "anls_high", *SELECTION])
