"""The verdicts that the stages wrote, in the order in which they were judged."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from docvxqa.study.agreement import agreement
from docvxqa.study.plan import read_verdicts
from docvxqa.study.stages import STAGES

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


def verdicts_of(folder: Path, stages: Iterable[str]) -> list[Record]:
    return list({record["id"]: record for stage in stages for record in read_verdicts(folder / stage)}.values())


def is_of_fidelity(record: Record) -> bool:
    return STAGES[record["stage"]].is_fidelity


def agreement_of(folder: Path, reference: Path, stages: Iterable[str]) -> pd.DataFrame:
    """Of the stages that judge claims."""
    lines = [{"stage": name, **agreement(folder / name, reference / name)} for name in stages if name != "controls"]
    return pd.DataFrame([dict.fromkeys(AGREEMENT, "") | line for line in lines], columns=AGREEMENT)


def claim_tables(verdicts: Sequence[Record], setup: str) -> dict[str, pd.DataFrame]:
    """The report's tables of verdicts, by the names of their files."""
    claims = [record for record in verdicts if not is_of_fidelity(record)]
    by_set = [alone | {"dataset": name} for record in claims for name, alone in record["by_set"].items()]
    columns = ["id", "verdict", "evidence", "claim", "setup", *NUMBERS]
    return {
        "claims": pd.DataFrame(claims, columns=columns).assign(setup=setup),
        "claims_by_set": pd.DataFrame(by_set, columns=["id", "dataset", "verdict", "evidence", *NUMBERS]),
        "fidelity": pd.DataFrame(filter(is_of_fidelity, verdicts), columns=columns).assign(setup=setup),
    }
