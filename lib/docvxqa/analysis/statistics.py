"""Rows in, estimate and interval out. Documents and seeds are both samples, and each adds its own uncertainty."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from docvxqa.core.columns import QUESTION
from scipy import stats

ALPHA = 0.05
POWER = 0.8
# For most questions these are 0 or 1, so a small mean difference comes from a few questions that flip.
FLIPPING = {
    "accuracy",
    "anls",
    "survives",
    "pointing",
    "answer_recall",
    "context_recall",
    "labels_touched",
    "no_answer",
}
SHARES = {*FLIPPING, "pixel_ratio", "iou", "ink_kept", "area_under_curve"}
FEW_FLIPS = 10  # with fewer, a t interval is too narrow, and with none it has no width at all


@dataclass(frozen=True)
class Estimate:
    value: float
    variances: tuple[tuple[float, int], ...]  # each source's, with its degrees of freedom; the documents' is last
    questions: int
    documents: int
    seeds: int  # of the side that has the fewest; 0 if no side draws random numbers
    seed_spread: float  # the standard deviation between the seeds' means; NaN for one seed
    limits: tuple[float, float] = (-math.inf, math.inf)  # of the quantity itself
    least_margin: float = 0.0  # for what too few questions cannot rule out
    is_ratio: bool = False  # then the value is a relative change, and the variances are those of its logarithm

    def margin(self, *tails: float) -> float:
        """Each source gets Student's t for its own degrees of freedom (Banerjee 1961).

        A bootstrap over a few seeds is too narrow, and so is one t for both sources when the seeds happen to agree.
        """
        if self.documents < 2:
            return math.inf
        squares = [stats.t.isf(tails, freedom).sum() ** 2 * part for part, freedom in self.variances]
        return max(math.sqrt(sum(squares)), self.least_margin)

    def interval(self) -> tuple[float, float]:
        """A plain 95% interval, which never leaves the quantity's range."""
        margin = self.margin(ALPHA / 2)
        if self.is_ratio and self.value > -1:
            low, high = np.expm1(math.log1p(self.value) + np.array([-margin, min(margin, 100)]))
        else:
            low, high = self.value - margin, self.value + margin
        return float(max(low, self.limits[0])), float(min(high, self.limits[1]))

    def detectable(self) -> float:
        """The smallest true effect that would be detected four times in five."""
        return min(self.margin(ALPHA / 2, 1 - POWER), self.limits[1])


def unseen_share(flips: float, questions: int) -> float:
    """How far the share of questions that flip may lie above the share that did (Clopper and Pearson 1934)."""
    if flips >= min(FEW_FLIPS, questions):
        return 0.0
    return float(stats.beta.isf(ALPHA / 2, flips + 1, questions - flips)) - flips / questions


def within_range(found: Estimate, metric: str, by_question: pd.Series, lowest: float) -> Estimate:
    if metric not in SHARES or by_question.empty:
        return found
    flips = (by_question - by_question.median()).abs().sum()
    least = unseen_share(flips, len(by_question)) if metric in FLIPPING else 0.0
    return replace(found, limits=(lowest, 1.0), least_margin=least)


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


def question_means(rows: pd.DataFrame, metric: str) -> pd.Series:
    return rows.groupby(QUESTION)[metric].mean().astype(float)


def estimate(rows: pd.DataFrame, metric: str) -> Estimate:
    rows = rows.dropna(subset=metric)
    return within_range(signed_sum({1: rows}, metric), metric, question_means(rows, metric), lowest=0.0)


def on_shared_questions(first: pd.DataFrame, second: pd.DataFrame, metric: str) -> list[pd.DataFrame]:
    """One row for each question and seed. A side with several, such as several areas, is averaged."""
    left, right = (
        rows.dropna(subset=metric).groupby([*QUESTION, "seed"], as_index=False)[metric].mean()
        for rows in (first, second)
    )
    shared = left[QUESTION].drop_duplicates().merge(right[QUESTION].drop_duplicates())
    return [left.merge(shared), right.merge(shared)]


def paired(left: pd.DataFrame, right: pd.DataFrame, metric: str) -> Estimate:
    if set(left.seed) != set(right.seed):
        return signed_sum({1: left, -1: right}, metric)
    pairs = left.merge(right, on=[*QUESTION, "seed"], suffixes=("", "_other"))
    return signed_sum({1: pairs.assign(difference=pairs[metric] - pairs[f"{metric}_other"])}, "difference")


def compare(first: pd.DataFrame, second: pd.DataFrame, metric: str) -> Estimate:
    """`first` minus `second`, on the questions that both have. Seeds are paired if both sides have the same ones."""
    left, right = on_shared_questions(first, second, metric)
    changes = question_means(left, metric) - question_means(right, metric)
    return within_range(paired(left, right, metric), metric, changes, lowest=-1.0)


def compare_ratio(first: pd.DataFrame, second: pd.DataFrame, metric: str) -> Estimate:
    """By what share `first`'s mean exceeds `second`'s, which must be above zero.

    The interval is that of the ratio's logarithm, whose error is each side's own error divided by its mean.
    """
    left, right = on_shared_questions(first, second, metric)
    after = left[metric].mean()
    before = right[metric].mean()
    found = paired(left.assign(share=left[metric] / (after or 1)), right.assign(share=right[metric] / before), "share")
    least = 0.0 if after else unseen_share(0, found.questions) / before  # nothing was seen, which is not nothing
    variances = found.variances if after else ((0.0, found.documents - 1),)
    changes = {"value": after / before - 1, "limits": (-1.0, math.inf), "least_margin": least}
    return replace(found, variances=variances, is_ratio=True, **changes)
