"""Rows in, estimate and interval out. Documents and seeds are both samples, and each adds its own uncertainty."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from docvxqa.core.columns import QUESTION
from scipy import stats

ALPHA, POWER = 0.05, 0.8


@dataclass(frozen=True)
class Estimate:
    value: float
    variances: tuple[tuple[float, int], ...]  # of the value: each source's, with its degrees of freedom
    questions: int
    documents: int
    seeds: int  # of the side that has the fewest; 0 if no side draws random numbers
    seed_spread: float  # the standard deviation between the seeds' means; NaN for one seed

    def margin(self, *tails: float) -> float:
        """Each source gets Student's t for its own degrees of freedom (Banerjee 1961).

        A bootstrap over a few seeds is too narrow, and so is one t for both sources when the seeds happen to agree.
        """
        if self.documents < 2:
            return math.inf
        return math.sqrt(sum(stats.t.isf(tails, freedom).sum() ** 2 * part for part, freedom in self.variances))

    def interval(self, comparisons: int = 1) -> tuple[float, float]:
        """95%. Among several comparisons it widens so that all hold together (Bonferroni)."""
        margin = self.margin(ALPHA / comparisons / 2)
        return self.value - margin, self.value + margin

    def detectable(self, comparisons: int = 1) -> float:
        """The smallest true effect that would be detected four times in five."""
        tails = ALPHA / comparisons / 2, 1 - POWER
        if (margin := self.margin(*tails)) > 1e-9:
            return margin
        # No spread was seen, yet a few documents might flip. A share p of them has a variance of about p.
        return min(1.0, float(stats.norm.isf(tails).sum() ** 2 / self.documents))


def residuals(rows: pd.DataFrame, metric: str) -> np.ndarray:
    """Documents by seeds: how far each cell pulls the mean. A document counts by its number of questions."""
    centred = rows[metric].astype(float) - rows[metric].mean()
    sums = centred.groupby([rows.document_id.to_numpy(), rows.seed.to_numpy()]).sum().unstack(fill_value=0).to_numpy()
    return sums * sums.size / len(rows)


def signed_sum(sides: dict[int, pd.DataFrame], metric: str) -> Estimate:
    """The sides' means, added with their signs. They share their documents, and each has its own seeds."""
    grids = {sign: residuals(rows, metric) for sign, rows in sides.items()}
    documents, of_seeds, counted_twice = len(grids[1]), [], 0.0
    for grid in grids.values():
        if (seeds := grid.shape[1]) > 1:
            of_seeds.append((grid.mean(0).var(ddof=1) / seeds, seeds - 1))
            # What a seed does to a single document shows among the seeds and among the documents.
            interaction = grid - grid.mean(0) - grid.mean(1, keepdims=True)
            counted_twice += (interaction**2).sum() / max(documents - 1, 1) / (seeds - 1) / grid.size
    by_document = pd.Series(sum(sign * grid.mean(1) for sign, grid in grids.items()))
    spreads = pd.Series([rows.groupby("seed")[metric].mean().std() for rows in sides.values()])
    return Estimate(
        float(sum(sign * rows[metric].mean() for sign, rows in sides.items())),
        (*of_seeds, (max(by_document.var() / documents - counted_twice, 0.0), documents - 1)),
        len(sides[1][QUESTION].drop_duplicates()),
        documents,
        min((rows.seed.nunique() for rows in sides.values() if rows.seed.min() >= 0), default=0),
        float(np.sqrt((spreads**2).sum(min_count=1))),
    )


def estimate(rows: pd.DataFrame, metric: str) -> Estimate:
    return signed_sum({1: rows.dropna(subset=metric)}, metric)


def compare(first: pd.DataFrame, second: pd.DataFrame, metric: str) -> Estimate:
    """`first` minus `second`, on the questions that both have. Every seed of either side counts.

    Seeds are paired if both sides have the same ones. A side with several rows for a question, such as several
    areas, is averaged first.
    """
    left, right = (
        rows.dropna(subset=metric).groupby([*QUESTION, "seed"], as_index=False)[metric].mean()
        for rows in (first, second)
    )
    if set(left.seed) == set(right.seed):
        pairs = left.merge(right, on=[*QUESTION, "seed"], suffixes=("", "_other"))
        return estimate(pairs.assign(difference=pairs[metric] - pairs[f"{metric}_other"]), "difference")
    shared = left[QUESTION].drop_duplicates().merge(right[QUESTION].drop_duplicates())
    return signed_sum({1: left.merge(shared), -1: right.merge(shared)}, metric)
