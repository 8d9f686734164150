"""Every set-up's verdicts side by side: a run's summary, the committed ones, and what they say together."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from docvxqa.analysis import QUESTION, QUESTIONS, STRESS_SET
from docvxqa.core.settings import EvaluateSettings
from docvxqa.data.generated import GENERATED
from docvxqa.store.files import FORMAT_VERSION
from docvxqa.store.rows import read_rows
from docvxqa.study.plan import read_manifest

from report.names import READERS, SET_NAMES
from report.verdicts import NUMBERS, Record

Summary = dict[str, Any]
SUMMARIES = "params/references"
FIRST_WITH_ANSWERS = 3  # a format version
SHOWN = ("id", "question", "verdict", "evidence", "effect", "metric", "stage", *NUMBERS)


def headline(rows: pd.DataFrame, area: float) -> str:
    masked, whole = rows[(rows.method == "docvxqa") & (rows.area == area)], rows[rows.method == "unmasked-base"]
    return (
        f"The model scores {masked.anls.mean():.2f} ANLS from the {area * 100:g}% of the page that the mask keeps, "
        f"and {whole.anls.mean():.2f} from all of it."
    )


def summary_of(folder: Path, verdicts: Sequence[Record]) -> Summary:
    manifest, rows = read_manifest(folder / "table1") or {}, read_rows(folder / "table1" / "rows.parquet")
    rows = rows if set(rows.dataset) == {STRESS_SET} else rows[rows.dataset != STRESS_SET]  # as the verdicts do
    settings, sets = manifest["settings"], list(rows.dataset.unique())
    reader = settings["reader"]["kind" if ":" in settings["reader"]["kind"] else "model"]
    return {
        "format_version": FORMAT_VERSION,
        "profile": settings["profile"],
        "reader": READERS.get(reader, Path(reader).name),
        "data": "generated pages"
        if set(sets) <= set(GENERATED)
        else " and ".join(SET_NAMES.get(name, name) for name in sets),
        "real": not set(sets) <= set(GENERATED),
        "papers_own": "These are the paper's models and data." in manifest.get("setup", ""),
        "questions": len(rows[QUESTION].drop_duplicates()),
        "seeds": rows[rows.method == "docvxqa"].seed.nunique(),
        "rows": manifest["outputs"]["rows.parquet"],
        "headline": headline(rows, EvaluateSettings(**settings["evaluate"]).middle_area),
        "verdicts": {record["id"]: {name: record[name] for name in SHOWN} for record in verdicts},
    }


def references(root: Path) -> list[Summary]:
    """A summary of an earlier format holds verdicts that are withdrawn. `make reports` writes it anew."""
    stored = [json.loads(path.read_bytes()) for path in sorted((root / SUMMARIES).glob("*.json"))]
    current = [summary for summary in stored if summary["format_version"] >= FIRST_WITH_ANSWERS]
    return sorted(current, key=lambda summary: not summary["real"])


def set_up(summary: Summary) -> str:
    seeds = f"{summary['seeds']} seed{'s' * (summary['seeds'] != 1)}"
    return f"{summary['reader']}; {summary['data']}, up to {summary['questions']} questions, {seeds}"


def matrix_table(summaries: Sequence[Summary]) -> pd.DataFrame:
    """As text, for the README and the index."""

    def text(record: Record) -> str:
        return f"**{record['verdict'].capitalize()}.** {record['answer']}"

    columns = {f"`{s['profile']}`: {set_up(s)}": [text(s["verdicts"][name]) for name in QUESTIONS] for s in summaries}
    return pd.DataFrame({"Question": list(QUESTIONS.values())} | columns)
