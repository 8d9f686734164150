"""A paired difference, and the one rule that turns it into a verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd
from docvxqa.analysis.statistics import Estimate, compare, compare_ratio

Verdict = Literal["untestable", "negligible", "supported", "contradicted", "not-seen", "inconclusive"]
Sign = Literal[1, 0, -1]  # 0 claims a change either way
MARGIN = 0.03  # below the paper's own headline lead
MIN_DOCUMENTS = 10  # with fewer, a mean of right and wrong answers is too far from normal for a t interval
SCORES = ("accuracy", "anls", "survives")  # which end at 1, so that a high one leaves no room for a gain
METRIC_NAMES = {"anls": "ANLS", "accuracy": "Accuracy", "pixel_ratio": "Pixel Ratio", "iou": "IoU"}
RULE = (
    "Each claim has one deciding difference, with a plain 95% interval over documents and seeds. The first verdict "
    "that applies is given. Untestable: the set-up cannot show the effect, as after a failed control. Negligible: the "
    f"whole interval lies within ±{MARGIN}. Supported: it excludes zero, with the claimed sign. Contradicted: it "
    "excludes zero, with the other sign. Not-seen: it holds zero, and excludes the paper's effect. Inconclusive: "
    "none of these. A claim against several rivals must hold against each, so the least favourable one decides."
)


class Untestable(Exception):
    """Raised by a claim's test. Its message says why these rows cannot decide the claim."""


def metric_name(metric: str) -> str:
    return METRIC_NAMES.get(metric, metric.replace("_", " "))


def signed(value: float, is_ratio: bool = False, digits: int = 3) -> str:
    """A small value keeps its sign, which shows whether an interval holds zero."""
    value = 0 if abs(value) < 1e-9 else value  # but rounding noise has none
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

    @property
    def detected_sign(self) -> int:
        low, high = self.estimate.interval()
        return 0 if self.estimate.documents < MIN_DOCUMENTS else (low > 1e-9) - (high < -1e-9)

    def verdict(self, paper_effect: float | None = None) -> Verdict:
        low, high = self.estimate.interval()
        if self.expected > 0 and self.metric in SCORES and self.start > 1 - MARGIN:
            return "untestable"
        if self.estimate.documents < MIN_DOCUMENTS:
            return "inconclusive"
        if low >= -MARGIN and high <= MARGIN:
            return "negligible"
        if self.detected_sign:
            return "contradicted" if self.detected_sign == -self.expected else "supported"
        return "inconclusive" if paper_effect is None or low <= paper_effect <= high else "not-seen"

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
) -> Difference:
    found = compare(first, second, metric)
    return Difference(label, metric, found, expected, needed, cause, second[metric].mean())


def area_ratio(label: str, first: pd.DataFrame, second: pd.DataFrame, expected: Sign, cause: str) -> Difference:
    """Areas span orders of magnitude, so they are compared as a ratio."""
    if not second.pixel_ratio.any():
        raise Untestable("the mask to compare with is empty on every page")
    return Difference(label, "pixel_ratio", compare_ratio(first, second, "pixel_ratio"), expected, cause=cause)


def differences_table(differences: Sequence[Difference]) -> pd.DataFrame:
    lines = [
        (
            d.label,
            metric_name(d.metric) + ", relative" * d.estimate.is_ratio,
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
