"""Rows in, estimate and interval out: a bootstrap over documents and seeds."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy import stats

DRAWS = 10_000
ALPHA, POWER = 0.05, 0.8
QUESTION = ["dataset", "question_id", "document_id"]


@dataclass(frozen=True)
class Estimate:
    value: float
    draws: np.ndarray
    questions: int
    documents: int
    seed_spread: float  # the standard deviation between the seeds' means; NaN for one seed

    def interval(self, comparisons: int = 1) -> tuple[float, float]:
        """95%. Among several comparisons it widens so that all hold together (Bonferroni)."""
        tail = ALPHA / comparisons / 2
        low, high = np.quantile(self.draws, [tail, 1 - tail])
        return float(low), float(high)

    def detectable(self, comparisons: int = 1) -> float:
        """The smallest true effect that would be detected four times in five."""
        return float((stats.norm.isf(ALPHA / comparisons / 2) + stats.norm.ppf(POWER)) * self.draws.std())


@lru_cache(maxsize=6)
def resampling_weights(units: int, stream: int) -> np.ndarray:
    """How often each draw takes each unit. Fixed, so that an interval can be recomputed from the rows."""
    return np.random.default_rng([stream, units]).multinomial(units, np.full(units, 1 / units), DRAWS).astype(float)


def estimate(rows: pd.DataFrame, metric: str) -> Estimate:
    """Questions of one document are alike, so documents are drawn whole; seeds are drawn apart from them."""
    rows = rows.dropna(subset=metric)
    cells = rows.groupby(["document_id", "seed"])[metric].agg(["sum", "count"]).unstack(fill_value=0)
    sums, counts = cells["sum"].to_numpy(float), cells["count"].to_numpy(float)
    documents, seeds = (resampling_weights(units, stream) for stream, units in enumerate(sums.shape))
    draws = (documents @ sums * seeds).sum(1) / (documents @ counts * seeds).sum(1)
    spread = float(pd.Series(sums.sum(0) / counts.sum(0)).std())
    return Estimate(float(rows[metric].mean()), draws, len(rows[QUESTION].drop_duplicates()), len(sums), spread)


def compare(first: pd.DataFrame, second: pd.DataFrame, metric: str) -> Estimate:
    """`first` minus `second`, paired by question, and by seed where both sides have seeds.

    A side with several rows for a question, such as several areas, is averaged first.
    """
    left, right = (rows.groupby([*QUESTION, "seed"], as_index=False)[metric].mean() for rows in (first, second))
    both_seeded = left.seed.min() >= 0 and right.seed.min() >= 0
    pairs = left.merge(right, on=QUESTION + ["seed"] * int(both_seeded), suffixes=("", "_other"))
    if not both_seeded:
        pairs["seed"] = pairs[["seed", "seed_other"]].max(axis=1)
    return estimate(pairs.assign(difference=pairs[metric] - pairs[f"{metric}_other"]), "difference")
