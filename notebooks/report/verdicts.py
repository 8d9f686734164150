"""The verdicts that the stages wrote, in the order in which they are shown."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from docvxqa.analysis.claims import read_verdicts
from docvxqa.analysis.verdicts import Finding

QUESTIONS = {  # the paper's seven claims, then the two named checks
    "beats-baselines": "Does the mask beat the paper's four baselines?",
    "minimality-collapses": "Does minimality shrink the mask and cost accuracy?",
    "prior-restores": "Does the prior bring back context and accuracy?",
    "k-monotone": "Do accuracy and area rise with the number of boxes?",
    "k3-best": "Are three boxes the best trade-off?",
    "boxes-help": "Do boxes raise the score and lower the area?",
    "utility-cost": "Does mask training lower accuracy on whole pages?",
    "decoder-frozen": "Does letting the decoder train raise the score?",
    "gamma-beta": "Does swapping γ and β lower the score?",
}
SHORT_CLAIMS = {
    "beats-baselines": "the mask beats all four baselines",
    "minimality-collapses": "minimality costs accuracy",
    "prior-restores": "the prior restores context",
    "k-monotone": "more boxes answer better",
    "k3-best": "three boxes are best",
    "boxes-help": "boxes help",
    "utility-cost": "mask training costs accuracy",
}
Record = dict[str, Any]


def untested(name: str) -> Record:
    finding = Finding(name, QUESTIONS[name], [], untested_because="its stage was left out")
    return finding.record() | {"stage": "", "by_set": {}}


def in_order(found: dict[str, Record]) -> list[Record]:
    return [found.get(name) or untested(name) for name in QUESTIONS] + [
        found[name] for name in found if name not in QUESTIONS
    ]


def verdicts_of(folder: Path, stages: Iterable[str]) -> list[Record]:
    return in_order({record["id"]: record for stage in stages for record in read_verdicts(folder / stage)})
