"""The verdicts that the stages wrote, in the order in which they are shown."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from docvxqa.analysis import QUESTIONS
from docvxqa.analysis.verdicts import Finding
from docvxqa.study.agreement import agreement
from docvxqa.study.plan import read_verdicts

Record = dict[str, Any]
AGREEMENT = [
    "stage",
    "agrees",
    "claims compared",
    "moved by more than chance",
    "other verdicts",
    "same answer, same seed",
]
NUMBERS = ["answer", "difference", "low", "high", "paper_effect"]


def left_out(name: str) -> Record:
    return Finding(name, "", untestable_because="its stage was left out").record() | {"stage": "", "by_set": {}}


def verdicts_of(folder: Path, stages: Iterable[str]) -> list[Record]:
    found = {record["id"]: record for stage in stages for record in read_verdicts(folder / stage)}
    return [found.get(name) or left_out(name) for name in dict.fromkeys([*QUESTIONS, *found])]


def agreement_of(folder: Path, reference: Path, stages: Iterable[str]) -> pd.DataFrame:
    """Of the stages that judge claims."""
    lines = [{"stage": name, **agreement(folder / name, reference / name)} for name in stages if name != "controls"]
    return pd.DataFrame([dict.fromkeys(AGREEMENT, "") | line for line in lines], columns=AGREEMENT)


def claim_tables(verdicts: Sequence[Record], setup: str) -> dict[str, pd.DataFrame]:
    """The report's tables of verdicts, by the names of their files."""
    listed = pd.DataFrame(verdicts).assign(setup=setup)[["id", "verdict", "evidence", "claim", "setup", *NUMBERS]]
    claims = listed[listed.id.isin(QUESTIONS) | listed.id.str.match("beats-|adds-to-teacher")]
    alone = [
        own | {"dataset": name}
        for record in verdicts
        if record["id"] in set(claims.id)
        for name, own in record["by_set"].items()
    ]
    return {
        "claims": claims,
        "claims_by_set": pd.DataFrame(alone, columns=["id", "dataset", "verdict", "evidence", *NUMBERS]),
        "fidelity": listed[listed.id.str.startswith("fidelity/")],
    }
