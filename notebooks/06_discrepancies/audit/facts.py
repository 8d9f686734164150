"""The checks' verdicts: read afresh from a checkout, or from the record of the pinned commit."""

import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from docvxqa.analysis.paper import read_paper_values
from docvxqa.core.errors import StudyError
from docvxqa.store.files import FORMAT_VERSION, check_version, write_json
from docvxqa.study.upstream import AUDITED, RECORD, commit_of, source_hashes

from audit.checks import CHECKS
from audit.syntax import Source, Unreadable

Facts = dict[str, dict[str, str]]  # by id: verdict, location, seen
UNRECORDED = {"verdict": "not-recorded", "location": "", "seen": "run make audit with UPSTREAM and RECORD=1"}


@dataclass(frozen=True)
class Audit:
    checks: pd.DataFrame
    summary: str  # where the facts came from, and what differs from the record


def read_facts(checkout: Path) -> Facts:
    facts = {}
    for check_id, check in CHECKS.items():
        try:
            fact = check(Source(checkout))
            facts[check_id] = (
                {"verdict": "confirmed", **vars(fact)} if fact else {"verdict": "not-found", "location": "", "seen": ""}
            )
        except Unreadable as error:
            facts[check_id] = {"verdict": "unreadable", "location": error.location, "seen": str(error)}
    return facts


def write_record(root: Path, checkout: Path) -> None:
    facts = read_facts(checkout)
    if unreadable := [fact["location"] for fact in facts.values() if fact["verdict"] == "unreadable"]:
        raise StudyError(f"{unreadable[0]} is unreadable, so the record stays as it is. Give a whole checkout.")
    about = {"format_version": FORMAT_VERSION, "commit": commit_of(checkout), "files": source_hashes(checkout)}
    write_json(root / RECORD, about | {"facts": facts})


def table_mismatch(root: Path) -> dict[str, str]:
    """The one check that is about the paper alone."""
    ratios = read_paper_values(root).query("dataset == 'DocVQA' and method == 'docvxqa' and metric == 'pixel_ratio'")
    cells = ratios.set_index(["table", "setting"]).value
    first, fifth = cells.get(("1", "threshold=0.7")), cells.get(("5", "k=3"))
    verdict = "unreadable" if first is None or fifth is None else "confirmed" if first != fifth else "not-found"
    return {
        "verdict": verdict,
        "location": "params/paper_values.csv",
        "seen": f"Table 1 has {first}, Table 5 has {fifth}",
    }


def audit(root: Path, checkout: Path | None) -> Audit:
    record = json.loads((root / RECORD).read_bytes())
    check_version(record["format_version"], root / RECORD)
    recorded, pinned = record["facts"], f"commit {str(record['commit'])[:7]}"
    facts = read_facts(checkout) if checkout else {name: recorded.get(name, UNRECORDED) for name in CHECKS}
    hashes = source_hashes(checkout) if checkout else {}
    if checkout and not hashes.keys() & set(AUDITED):
        raise StudyError(f"None of the released code's files can be read in {checkout}. Give its checkout as UPSTREAM.")
    if checkout:
        files = sorted(name for name in {*hashes, *record["files"]} if hashes.get(name) != record["files"].get(name))
        changes = [
            f"{check_id}: was {' '.join(recorded.get(check_id, {}).values())}; now {' '.join(fact.values()).strip()}"
            for check_id, fact in facts.items()
            if fact != recorded.get(check_id)
        ]
        if files:
            changes.append(f"changed files: {', '.join(files)}")
        heading = (
            f"These differ from the record of {pinned}:" if changes else f"Nothing differs from the record of {pinned}."
        )
        summary = "\n".join([f"Source facts were read afresh. {heading}", *(f"  {change}" for change in changes)])
    else:
        summary = (
            f"Source facts come from the record of {pinned}, not from the source. "
            "Give UPSTREAM=<folder or git URL> to read it afresh."
        )
    rows = [{"id": check_id, "source": "live" if checkout else "recorded", **fact} for check_id, fact in facts.items()]
    rows.append({"id": "table-mismatch", "source": "live", **table_mismatch(root)})
    return Audit(pd.DataFrame(rows)[["id", "verdict", "source", "location", "seen"]], summary)
