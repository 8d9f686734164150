"""From rows to the table of their means."""

import numpy as np
import pandas as pd
from docvxqa.analysis.statistics import Scores, mean_of, questions_of
from docvxqa.core.columns import ARM, METRICS, SELECTION
from docvxqa.core.data_sets import FIELDS

IDENTITY = ["seed", "patch_budget"]  # numbers that are not averaged


def summarise(rows: pd.DataFrame) -> pd.DataFrame:
    """One line per arm. `n` counts questions; each has one row per seed."""
    numbers = rows.select_dtypes("number").dropna(axis=1, how="all")
    averaged = [name for name in numbers if name not in IDENTITY + METRICS + SELECTION]
    if rows.empty:
        return pd.DataFrame(columns=[*ARM, "n", *METRICS, "anls_low", "anls_high", *SELECTION])
    arms = rows.groupby(ARM, sort=False)
    counts = arms[["question_id", "document_id", "seed"]].nunique().set_axis(["n", "documents", "seeds"], axis=1)
    questions, seeds, intervals = questions_of(rows), rows.seed.to_numpy(int), {}
    for metric in ("anls", "accuracy"):
        values = rows[metric].to_numpy(float)
        places = map(arms.indices.get, counts.index)
        found = [mean_of(Scores.of([questions[i] for i in at], seeds[at], values[at]), metric) for at in places]
        intervals[f"{metric}_low"], intervals[f"{metric}_high"] = np.transpose([one.interval() for one in found])
    parts = [
        counts.n,
        arms[METRICS].mean().astype(float),
        pd.DataFrame(intervals, counts.index),
        counts[["documents", "seeds"]],
        arms[averaged].mean(),
        arms[[name for name in (*SELECTION, "arm", "box_rule", *FIELDS) if name in rows]].first(),
    ]
    return pd.concat(parts, axis=1).reset_index()
