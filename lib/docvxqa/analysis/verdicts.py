"""The one rule that turns paired comparisons into a verdict."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd
from docvxqa.analysis.statistics import Estimate, compare

Verdict = Literal["supported", "contradicted", "inconclusive"]
MIN_DOCUMENTS = 10  # with fewer, a mean of right and wrong answers is too far from normal for a t interval
METRIC_NAMES = {"anls": "ANLS", "accuracy": "Accuracy", "pixel_ratio": "Pixel Ratio", "iou": "IoU"}
RULE = (
    "A claim is a set of paired differences, each with an expected sign. A difference is detected when its 95% "
    "interval, widened for the number of differences in the claim, excludes zero, on at least "
    f"{MIN_DOCUMENTS} documents. The claim is contradicted if any is detected with the wrong sign, supported if all "
    "that it needs are detected with the right sign, and otherwise inconclusive. It is also inconclusive on a data "
    "set where a control that it needs has failed."
)


def metric_name(metric: str) -> str:
    return METRIC_NAMES.get(metric, metric.replace("_", " "))


@dataclass(frozen=True)
class Difference:
    label: str
    metric: str
    estimate: Estimate
    expected: Literal[1, -1] = 1
    needed: bool = True  # if not, it can contradict the claim but need not be detected

    def detected_sign(self, comparisons: int) -> int:
        low, high = self.estimate.interval(comparisons)
        return 0 if self.estimate.documents < MIN_DOCUMENTS else (low > 1e-9) - (high < -1e-9)

    def text(self, comparisons: int) -> str:
        low, high = self.estimate.interval(comparisons)
        return f"{self.label}: {metric_name(self.metric)} {self.estimate.value:+.3f} [{low:+.3f}, {high:+.3f}]"


def difference(
    label: str,
    first: pd.DataFrame,
    second: pd.DataFrame,
    metric: str,
    expected: Literal[1, -1] = 1,
    needed: bool = True,
) -> Difference:
    return Difference(label, metric, compare(first, second, metric), expected, needed)


def differences_table(differences: Sequence[Difference]) -> pd.DataFrame:
    count = len(differences)
    return pd.DataFrame(
        {
            "comparison": d.label,
            "metric": metric_name(d.metric),
            "difference": d.estimate.value,
            **dict(zip(("low", "high"), d.estimate.interval(count), strict=True)),
            "detected": {1: "higher", -1: "lower", 0: "no"}[d.detected_sign(count)],
            "detectable": d.estimate.detectable(count),
            "seed_spread": d.estimate.seed_spread,
            "n": d.estimate.questions,
        }
        for d in differences
    )


@dataclass(frozen=True)
class Finding:
    id: str
    claim: str
    differences: Sequence[Difference]
    untested_because: str = "this run has no rows that could test it"
    withheld_because: str = ""  # the controls that failed
    notes: tuple[str, ...] = ()  # whole sentences that follow the numbers

    def agreement(self, d: Difference) -> int:
        return d.detected_sign(len(self.differences)) * d.expected

    @property
    def verdict(self) -> Verdict:
        if self.withheld_because:
            return "inconclusive"
        if any(self.agreement(d) < 0 for d in self.differences):
            return "contradicted"
        needed = [self.agreement(d) > 0 for d in self.differences if d.needed]
        return "supported" if needed and all(needed) else "inconclusive"

    @property
    def caveats(self) -> list[str]:
        one_seed = any(d.estimate.seeds == 1 for d in self.differences)
        return [*self.notes, *["With one seed, the interval leaves out the luck of training."] * one_seed]

    @property
    def evidence(self) -> str:
        return " ".join(filter(None, [self.withheld_because, self.numbers, *self.caveats]))

    @property
    def decisive(self) -> list[Difference]:
        """The differences that decide the verdict, the least favourable first."""
        relevant = [d for d in self.differences if d.needed or self.agreement(d) < 0]
        return sorted(relevant, key=lambda d: (self.agreement(d), d.estimate.value * d.expected))

    @property
    def numbers(self) -> str:
        if not self.differences:
            return f"Not tested: {self.untested_because}."
        shown, more = [d.text(len(self.differences)) for d in self.decisive[:3]], len(self.decisive) - 3
        count = max(d.estimate.questions for d in self.decisive)
        return f"{'; '.join(shown)}{f'; and {more} more' * (more > 0)} (n = {count})."

    def record(self) -> dict[str, Any]:
        """As it is stored, for the report and the index."""
        return {
            **{name: getattr(self, name) for name in ("id", "claim", "verdict", "evidence", "withheld_because")},
            "effect": self.decisive[0].text(len(self.differences)) if self.differences else "",
            "differences": json.loads(differences_table(self.differences).to_json(orient="records")),
        }

    def _repr_markdown_(self) -> str:
        heading = f"**`{self.id}`: {self.verdict}.** {self.claim}"
        if not self.differences:
            return f"{heading} {self.evidence}"
        table = differences_table(self.differences)
        table.insert(2, "expected", ["higher" if d.expected > 0 else "lower" for d in self.differences])
        shown = table.astype(object).where(table.notna(), None).to_markdown(index=False, floatfmt=".3f")
        return f"{heading} {self.withheld_because}\n\n{shown}\n\n{' '.join(self.caveats)}"

    def __repr__(self) -> str:
        return f"{self.id}: {self.verdict}. {self.evidence}"
