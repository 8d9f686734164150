"""Rows in, estimate and interval out. Documents and seeds are both samples, and each adds its own uncertainty."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from docvxqa.core.columns import QUESTION
from scipy import special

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
        squares = [special.stdtrit(freedom, tails).sum() ** 2 * part for part, freedom in self.variances]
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
    return float(special.betaincinv(flips + 1, questions - flips, 1 - ALPHA / 2)) - flips / questions


@dataclass(frozen=True)
class Scores:
    """One metric, with a line for each question and a column for each seed. A cell without a row is NaN."""

    values: np.ndarray
    questions: list[tuple]  # each as its data set, its id and its document
    seeds: list[int]

    @classmethod
    def of(cls, questions: Sequence[tuple], seeds: np.ndarray, values: np.ndarray) -> "Scores":
        """Several rows of one question and seed, such as several areas, are averaged."""
        known = np.flatnonzero(~np.isnan(values))
        places: dict[tuple, int] = {}
        lines = np.array([places.setdefault(questions[i], len(places)) for i in known.tolist()], np.intp)
        distinct, columns = np.unique(seeds[known], return_inverse=True)
        sums, counts = np.zeros((2, len(places), len(distinct)))
        np.add.at(sums, (lines, columns), values[known])
        np.add.at(counts, (lines, columns), 1)
        return cls(sums / np.where(counts, counts, np.nan), list(places), distinct.tolist())

    def on(self, questions: list[tuple]) -> "Scores":
        places = {question: place for place, question in enumerate(self.questions)}
        return replace(self, values=self.values[[places[q] for q in questions]], questions=questions).without_gaps()

    def without_gaps(self) -> "Scores":
        lines, columns = (np.flatnonzero(~np.isnan(self.values).all(axis)) for axis in (1, 0))
        return Scores(
            self.values[lines][:, columns], [self.questions[i] for i in lines], [self.seeds[i] for i in columns]
        )

    @property
    def mean(self) -> float:
        return float(np.nanmean(self.values))

    @property
    def by_question(self) -> np.ndarray:
        return np.nanmean(self.values, axis=1)

    def residuals(self) -> np.ndarray:
        """Documents by seeds: how far each cell pulls the mean. A document counts by its number of questions."""
        names, documents = np.unique([question[-1] for question in self.questions], return_inverse=True)
        sums = np.zeros((len(names), len(self.seeds)))
        np.add.at(sums, documents, np.nan_to_num(self.values - self.mean))
        return sums * sums.size / np.isfinite(self.values).sum()


NOTHING = Estimate(math.nan, (), 0, 0, 0, math.nan)


def questions_of(rows: pd.DataFrame) -> list[tuple]:
    return list(zip(*(rows[name].tolist() for name in QUESTION), strict=True))


def scores_of(rows: pd.DataFrame, metric: str) -> Scores:
    return Scores.of(questions_of(rows), rows.seed.to_numpy(int), rows[metric].to_numpy(float))


def within_range(found: Estimate, metric: str, by_question: np.ndarray, lowest: float) -> Estimate:
    if metric not in SHARES:
        return found
    flips = np.abs(by_question - np.median(by_question)).sum()
    least = unseen_share(flips, len(by_question)) if metric in FLIPPING else 0.0
    return replace(found, limits=(lowest, 1.0), least_margin=least)


def signed_sum(sides: dict[int, Scores]) -> Estimate:
    """The sides' means, added with their signs. They share their documents, and each has its own seeds."""
    grids = {sign: scores.residuals() for sign, scores in sides.items()}
    documents, of_seeds, counted_twice = len(grids[1]), [], 0.0
    for sign, grid in grids.items():
        if (seeds := grid.shape[1]) > 1:
            of_seeds.append((grid.mean(0).var(ddof=1) / seeds, seeds - 1))
        # Where seeds take turns over the questions, taking this away would leave no part for the documents.
        if np.isfinite(sides[sign].values).sum(1).max() > 1:
            # What a seed does to a single document shows among the seeds and among the documents.
            interaction = grid - grid.mean(0) - grid.mean(1, keepdims=True)
            counted_twice += (interaction**2).sum() / max(documents - 1, 1) / (seeds - 1) / grid.size
    by_document = np.sum([sign * grid.mean(1) for sign, grid in grids.items()], axis=0)
    of_documents = by_document.var(ddof=1) / documents if documents > 1 else math.nan
    spreads = [np.nanmean(scores.values, axis=0).var(ddof=1) for scores in sides.values() if len(scores.seeds) > 1]
    return Estimate(
        sum(sign * scores.mean for sign, scores in sides.items()),
        (*of_seeds, (max(of_documents - counted_twice, 0.0), documents - 1)),
        len(sides[1].questions),
        documents,
        min((len(scores.seeds) for scores in sides.values() if min(scores.seeds) >= 0), default=0),
        math.sqrt(sum(spreads)) if spreads else math.nan,
    )


def mean_of(scores: Scores, metric: str) -> Estimate:
    return within_range(signed_sum({1: scores}), metric, scores.by_question, 0.0) if scores.questions else NOTHING


def estimate(rows: pd.DataFrame, metric: str) -> Estimate:
    return mean_of(scores_of(rows, metric), metric)


def on_shared_questions(first: pd.DataFrame, second: pd.DataFrame, metric: str) -> tuple[Scores, Scores]:
    left, right = scores_of(first, metric), scores_of(second, metric)
    shared = sorted(set(left.questions) & set(right.questions))
    return left.on(shared), right.on(shared)


def paired(left: Scores, right: Scores) -> Estimate:
    if left.seeds != right.seeds:
        return signed_sum({1: left, -1: right})
    return signed_sum({1: replace(left, values=left.values - right.values).without_gaps()})


def compare(first: pd.DataFrame, second: pd.DataFrame, metric: str) -> Estimate:
    """`first` minus `second`, on the questions that both have. Seeds are paired if both sides have the same ones."""
    left, right = on_shared_questions(first, second, metric)
    if not left.questions:
        return NOTHING
    return within_range(paired(left, right), metric, left.by_question - right.by_question, lowest=-1.0)


def compare_ratio(first: pd.DataFrame, second: pd.DataFrame, metric: str) -> Estimate:
    """By what share `first`'s mean exceeds `second`'s, which must be above zero.

    The interval is that of the ratio's logarithm, whose error is each side's own error divided by its mean.
    """
    left, right = on_shared_questions(first, second, metric)
    after, before = left.mean, right.mean
    found = paired(replace(left, values=left.values / (after or 1)), replace(right, values=right.values / before))
    least = 0.0 if after else unseen_share(0, found.questions) / before  # nothing was seen, which is not nothing
    variances = found.variances if after else ((0.0, found.documents - 1),)
    return replace(
        found, value=after / before - 1, variances=variances, limits=(-1.0, math.inf), least_margin=least, is_ratio=True
    )
