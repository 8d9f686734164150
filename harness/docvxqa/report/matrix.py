"""Every set-up's verdicts side by side: a run's summary, the committed ones, and what they say together."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from docvxqa.analysis import QUESTION, QUESTIONS, STRESS_SET
from docvxqa.analysis.differences import signed
from docvxqa.core.errors import counted
from docvxqa.data.generated import GENERATED
from docvxqa.report.names import READERS, set_name
from docvxqa.report.verdicts import NUMBERS, Record
from docvxqa.store.files import FORMAT_VERSION
from docvxqa.store.rows import read_rows
from docvxqa.study.notebooks import notebook_path
from docvxqa.study.plan import RULE_VERSION, read_manifest
from docvxqa.study.stages import STAGES

Summary = dict[str, Any]
SUMMARIES = "params/references"
SHOWN = ("id", "question", "verdict", "caveat", "evidence", "effect", "metric", "stage", "n", *NUMBERS)
NOTEBOOKS = {"decoder-frozen": "4_freezing.ipynb"} | dict.fromkeys(
    ["gamma-beta", "gamma-beta-area"], "5_gamma_beta.ipynb"
)
SHOWN_QUESTIONS = {name: text for name, text in QUESTIONS.items() if name != "k3-best"}  # no run can test that


def summary_of(folder: Path, verdicts: Sequence[Record]) -> Summary:
    manifest, rows = read_manifest(folder / "table1") or {}, read_rows(folder / "table1" / "rows.parquet")
    rows = rows if set(rows.dataset) == {STRESS_SET} else rows[rows.dataset != STRESS_SET]  # as the verdicts do
    settings, sets = manifest["settings"], list(rows.dataset.unique())
    reader = settings["reader"]["kind" if ":" in settings["reader"]["kind"] else "model"]
    return {
        "format_version": FORMAT_VERSION,
        "profile": settings["profile"],
        "reader": READERS.get(reader, Path(reader).name),
        "data": "generated pages" if set(sets) <= set(GENERATED) else " and ".join(set_name(name) for name in sets),
        "real": not set(sets) <= set(GENERATED),
        "papers_own": manifest.get("papers_setup", False),
        "questions": len(rows[QUESTION].drop_duplicates()),
        "seeds": rows[rows.method == "docvxqa"].seed.nunique(),
        "rows": manifest["outputs"]["rows.parquet"],
        "warm_start": settings["recipe"].get("warm_start", False),
        "verdicts": {record["id"]: {name: record.get(name) for name in SHOWN} for record in verdicts},
    }


def references(root: Path) -> list[Summary]:
    """A summary of an earlier format holds verdicts that are withdrawn. `make reports` writes it anew.

    Real pages come first, and among those the most seeds.
    """
    stored = [json.loads(path.read_bytes()) for path in sorted((root / SUMMARIES).glob("*.json"))]
    current = [summary for summary in stored if summary["format_version"] >= RULE_VERSION]
    return sorted(current, key=lambda summary: (not summary["real"], -summary["seeds"]))


def set_up(summary: Summary) -> str:
    """Its questions are those that its verdicts rest on."""
    counts = [own["n"] for name in QUESTIONS if (own := summary["verdicts"][name])["verdict"] != "untestable"]
    counts = counts or [summary["questions"]]
    questions = " to ".join(map(str, sorted({min(counts), max(counts)})))
    seeds = counted(summary["seeds"], "seed")
    variant = "; our warm-started variant" if summary["warm_start"] else ""
    return f"{summary['reader']}; {summary['data']}, {questions} questions, {seeds}{variant}"


def matrix_table(summaries: Sequence[Summary]) -> pd.DataFrame:
    """As Markdown for the manual. Each verdict leads to the executed notebook that gave it."""

    def text(summary: Summary, name: str) -> str:
        record = summary["verdicts"][name]
        if not record["stage"]:
            return "not run"
        notebook = NOTEBOOKS.get(name) or notebook_path(STAGES[record["stage"]].notebooks[0]).name
        link = f"[{record['verdict']}](../outputs/reference/{summary['profile']}/{record['stage']}/{notebook})"
        numbers = (signed(record[n], record["metric"] == "Pixel Ratio", 2) for n in ("difference", "low", "high"))
        return link if record["verdict"] == "untestable" else "{} {} [{}, {}]".format(link, *numbers)

    columns = {f"`{s['profile']}`": [text(s, name) for name in SHOWN_QUESTIONS] for s in summaries}
    return pd.DataFrame({"Question": list(SHOWN_QUESTIONS.values())} | columns)
