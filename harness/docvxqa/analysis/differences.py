"""A paired difference, and the one rule that turns it into a verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd
from docvxqa.analysis.statistics import Estimate, compare, compare_ratio, on_shared_questions

Verdict = Literal["untestable", "negligible", "supported", "contradicted", "inconclusive"]
Sign = Literal[1, 0, -1]  # 0 claims a change either way
MARGIN = 0.03  # below the paper's own headline lead
MIN_DOCUMENTS = 10  # with fewer, a mean of right and wrong answers is too far from normal for a t interval
MIN_QUESTIONS = 30  # a share of fewer is no headline
SCORES = ("accuracy", "anls", "survives")  # which end at 1, so that a high one leaves no room for a gain
METRIC_NAMES = {"anls": "ANLS", "accuracy": "Accuracy", "pixel_ratio": "Pixel Ratio", "iou": "IoU"}
RULE = (
    "Each claim has one deciding difference, with a plain 95% interval over documents and seeds. The first verdict "
    "that applies is given. Untestable: the set-up cannot show the effect, as after a failed control. Negligible: the "
    f"whole interval lies within ±{MARGIN}. Supported: it excludes zero, with the claimed sign. Contradicted: it "
    "excludes zero, with the other sign. Inconclusive: none of these. A claim against several rivals must hold against "
    "each, so the least favourable one decides. The paper's own effect stands beside ours, and decides nothing."
)


class Untestable(Exception):
    """Raised by a claim's test. Its message says why these rows cannot decide the claim."""


def metric_name(metric: str) -> str:
    return METRIC_NAMES.get(metric, metric.replace("_", " "))


def signed(value: float, is_ratio: bool = False, digits: int = 3) -> str:
    """A small value keeps its sign, which shows whether an interval holds zero."""
    value = 0 if abs(value) < 1e-9 else value  # but rounding noise has none
    if is_ratio and value > 10:
        return "over +1000%"
    return (f"{value:+.0%}" if is_ratio else f"{value:+.{digits}f}").replace("-", "−")


@dataclass(frozen=True)
class Difference:
    label: str
    metric: str
    estimate: Estimate
    expected: Sign = 1
    needed: bool = True  # if not, it is shown and decides nothing
    cause: str = ""  # what makes the difference, as the subject of a sentence
    start: float = math.nan  # the mean of the side that it is measured from
    protocol: str = ""  # of one that tests the claim another way, as the start of a sentence
    is_from_bound: bool = False  # `start` is a bound to be passed, and no measured mean

    @property
    def detected_sign(self) -> int:
        low, high = self.estimate.interval()
        return 0 if self.estimate.documents < MIN_DOCUMENTS else (low > 1e-9) - (high < -1e-9)

    @property
    def by_interval(self) -> Verdict:
        low, high = self.estimate.interval()
        if self.estimate.documents >= MIN_DOCUMENTS and low >= -MARGIN and high <= MARGIN:
            return "negligible"
        if self.detected_sign:
            return "contradicted" if self.detected_sign == -self.expected else "supported"
        return "inconclusive"

    def verdict(self) -> Verdict:
        """A ceiling hides a gain, but not a loss."""
        at_ceiling = self.expected > 0 and self.metric in SCORES and self.start > 1 - MARGIN
        return "untestable" if at_ceiling and self.by_interval != "contradicted" else self.by_interval

    @property
    def numbers(self) -> str:
        value, low, high = (signed(x, self.estimate.is_ratio) for x in (self.estimate.value, *self.estimate.interval()))
        return f"{value} [{low}, {high}]"

    @property
    def text(self) -> str:
        return f"{self.label}: {metric_name(self.metric)} {self.numbers}"


def difference(
    label: str,
    first: pd.DataFrame,
    second: pd.DataFrame,
    metric: str,
    expected: Sign = 1,
    needed: bool = True,
    cause: str = "",
    protocol: str = "",
) -> Difference:
    """One with a `protocol` decides nothing, but an answer says so if it comes out differently."""
    found, (_, start) = compare(first, second, metric), on_shared_questions(first, second, metric)
    level = start.mean if start.questions else math.nan
    return Difference(label, metric, found, expected, needed and not protocol, cause, level, protocol)


def area_ratio(label: str, first: pd.DataFrame, second: pd.DataFrame, expected: Sign, cause: str) -> Difference:
    """Areas span orders of magnitude, so they are compared as a ratio."""
    if not second.pixel_ratio.any():
        raise Untestable("the mask to compare with is empty on every page")
    return Difference(label, "pixel_ratio", compare_ratio(first, second, "pixel_ratio"), expected, cause=cause)


def differences_table(differences: Sequence[Difference]) -> pd.DataFrame:
    lines = [
        (
            d.label,
            metric_name(d.metric) + (", relative" if d.estimate.is_ratio else ""),
            d.estimate.value,
            *d.estimate.interval(),
            {1: "higher", -1: "lower", 0: "no"}[d.detected_sign],
            math.nan if d.estimate.is_ratio else d.estimate.detectable(),
            d.estimate.seed_spread,
            d.estimate.questions,
        )
        for d in differences
    ]
    columns = ["comparison", "metric", "difference", "low", "high", "detected", "detectable", "seed_spread", "n"]
    return pd.DataFrame(lines, columns=columns)
