"""What some rows say of one claim."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from docvxqa.analysis.answers import answer, effect
from docvxqa.analysis.differences import Difference, Verdict, differences_table, metric_name, signed
from docvxqa.core.markup import escaped
from docvxqa.core.variant import named

LEAST_FAVOURABLE = ("untestable", "contradicted", "negligible", "inconclusive", "supported")
UNSETTLED = {"inconclusive": "it is too close to call", "untestable": "the score has no room to rise"}


def favour(d: Difference) -> tuple[int, float]:
    return LEAST_FAVOURABLE.index(d.verdict()), d.estimate.value * d.expected


@dataclass(frozen=True)
class Finding:
    id: str
    claim: str
    question: str
    differences: Sequence[Difference] = ()
    untestable_because: str = ""
    paper_effect: float | None = None
    stand_in: bool = True
    notes: tuple[str, ...] = ()  # whole sentences that follow the numbers
    claim_caveat: str = ""  # what the claim's answer would mislead without
    conclusion: str = ""

    @cached_property
    def needed(self) -> list[Difference]:
        """The differences that must all hold, the least favourable first."""
        return sorted((d for d in self.differences if d.needed), key=favour)

    @property
    def verdict(self) -> Verdict:
        return "untestable" if self.untestable_because or not self.needed else self.needed[0].verdict()

    @property
    def other_ways(self) -> list[str]:
        """A clause for each other protocol under which the claim fares differently."""
        told = []
        for protocol in dict.fromkeys(d.protocol for d in self.differences if d.protocol):
            worst = min((d for d in self.differences if d.protocol == protocol), key=favour)
            if worst.verdict() != self.verdict:
                told.append(f"{protocol}, {UNSETTLED.get(worst.verdict(), f'{worst.cause} {effect(worst)}')}")
        return told

    @property
    def caveat(self) -> str:
        """One sentence, or none."""
        clauses = [clause.rstrip(".") for clause in (self.claim_caveat, *self.other_ways) if clause]
        if self.verdict == "untestable" or not clauses:
            return ""
        return "; ".join([clauses[0], *(clause[0].lower() + clause[1:] for clause in clauses[1:])]) + "."

    @property
    def answer(self) -> str:
        """It ends with its caveat, so that nothing can print the one without the other."""
        if self.untestable_because or not self.needed:
            return f"This run cannot tell: {self.untestable_because or 'it has no rows that could test this'}."
        told = answer(self.needed, self.verdict, self.stand_in)
        return named(f"{told} {self.caveat}".strip())

    @property
    def evidence(self) -> str:
        told = []
        if self.needed:
            d = self.needed[0]
            papers = ""
            if self.paper_effect is not None:
                papers = f"; the paper has {signed(self.paper_effect, d.estimate.is_ratio, 2)}"
            told.append(f"{d.text} (n = {d.estimate.questions}{papers}).")
        if any(d.estimate.seeds == 1 for d in self.needed):
            told.append("With one seed, the interval leaves out the luck of training.")
        return named(" ".join([*told, *self.notes]))

    def record(self) -> dict[str, Any]:
        """As it is stored, for the report and the terminal."""
        deciding = dict.fromkeys(("difference", "low", "high"), None) | {"metric": "", "effect": ""}
        if self.needed:
            d = self.needed[0]
            numbers = [round(float(x), 10) for x in (d.estimate.value, *d.estimate.interval())]
            deciding = dict(zip(deciding, [*numbers, metric_name(d.metric), d.numbers], strict=True))
        table = differences_table(self.differences).assign(decides=[d.needed for d in self.differences])
        return {
            **{name: getattr(self, name) for name in ("id", "question", "claim", "verdict", "answer", "evidence")},
            "caveat": self.caveat,
            "conclusion": self.conclusion,
            **deciding,
            "paper_effect": self.paper_effect,
            "seeds": self.needed[0].estimate.seeds if self.needed else None,
            "n": self.needed[0].estimate.questions if self.needed else None,
            "differences": json.loads(named(table.to_json(orient="records"))),
        }

    def _repr_markdown_(self) -> str:
        question, answer, name, evidence = map(escaped, (self.question, self.answer, self.id, self.evidence))
        heading = f"*{question}* **{answer}** ({name}: {self.verdict})\n\n{evidence}"
        if not self.differences:
            return heading
        table = differences_table(self.differences)
        table.insert(2, "decides", ["yes" if d.needed else "" for d in self.differences])
        table["comparison"] = table.comparison.map(named).map(escaped)
        shown = table.astype(object).where(table.notna(), None).to_markdown(index=False, floatfmt=".3f", missingval="")
        return f"{heading}\n\n{shown}"

    def __repr__(self) -> str:
        return f"{self.id}: {self.verdict}. {self.answer} {self.evidence}".strip()
