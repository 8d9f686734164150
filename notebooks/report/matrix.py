"""Every set-up's verdicts side by side: a run's summary, the committed ones, and what they say together."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from docvxqa.analysis import QUESTION, QUESTIONS, STRESS_SET, deciding, estimate, score_of
from docvxqa.analysis.statistics import ALPHA
from docvxqa.core.settings import EvaluateSettings
from docvxqa.data.generated import GENERATED
from docvxqa.store.files import FORMAT_VERSION
from docvxqa.store.rows import read_csv, read_rows
from docvxqa.study.labels import PAPERS_OWN
from docvxqa.study.plan import read_manifest

from report.names import READERS, set_name
from report.verdicts import NUMBERS, Record

Summary = dict[str, Any]
SUMMARIES = "params/references"
FIRST_WITH_ANSWERS = 3  # a format version
SHOWN = ("id", "question", "verdict", "caveat", "evidence", "effect", "metric", "stage", "n", *NUMBERS)


def headline(rows: pd.DataFrame, area: float) -> str:
    score = score_of(rows)
    masked = rows[(rows.method == "docvxqa") & (rows.area == area)][score].mean()
    whole = rows[rows.method == "unmasked-base"][score].mean()
    kept = f"the {area * 100:g}% of the page that the mask keeps"
    if score == "accuracy":
        return f"The model gets {masked:.0%} of the questions right from {kept}, and {whole:.0%} from all of it."
    return f"The model scores {masked:.2f} of 1 from {kept}, and {whole:.2f} from all of it."


def survival(rows: pd.DataFrame) -> dict[str, dict[str, float]]:
    """How often the model's answer survives the mask, where that answer is right and where it is wrong."""
    whole = rows[(rows.method == "unmasked-base") & (rows.survives != 0)]  # an empty answer cannot survive
    outcomes = whole[QUESTION].assign(outcome=np.where(whole.accuracy == 1, "right", "wrong"))
    masked = deciding(rows[(rows.method == "docvxqa") & rows.area.notna()])
    found = {str(name): estimate(own, "survives") for name, own in masked.merge(outcomes).groupby("outcome")}
    return {
        name: {"share": round(own.value, 6), "margin": round(min(own.margin(ALPHA / 2), 1), 6)}
        for name, own in found.items()
    }


def scores_by_seed(rows: pd.DataFrame) -> list[float]:
    masked = deciding(rows[(rows.method == "docvxqa") & rows.area.notna()])
    return masked.groupby("seed")[score_of(rows)].mean().round(6).tolist()


def with_other_seeds(folder: Path, verdicts: Sequence[Record]) -> dict[str, str]:
    """A caveat for each claim whose verdict differs in the committed runs with other seeds."""
    if not (runs := sorted(folder.parent.glob(f"{folder.name}-seeds-*/report/claims.csv"))):
        return {}
    others = pd.concat(map(read_csv, runs)).groupby("id").verdict.unique()
    return {
        record["id"]: f"With other seeds it was {' or '.join(others[record['id']])}."
        for record in verdicts
        if record["id"] in QUESTIONS and set(others[record["id"]]) != {record["verdict"]}
    }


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
        "papers_own": PAPERS_OWN in manifest.get("setup", ""),
        "questions": len(rows[QUESTION].drop_duplicates()),
        "seeds": rows[rows.method == "docvxqa"].seed.nunique(),
        "rows": manifest["outputs"]["rows.parquet"],
        "headline": headline(rows, EvaluateSettings(**settings["evaluate"]).middle_area),
        "survives": survival(rows),
        "by_seed": scores_by_seed(rows),
        "caveats": with_other_seeds(folder, verdicts),
        "verdicts": {record["id"]: {name: record.get(name) for name in SHOWN} for record in verdicts},
    }


def references(root: Path) -> list[Summary]:
    """A summary of an earlier format holds verdicts that are withdrawn. `make reports` writes it anew.

    Real pages come first, and among those the most seeds.
    """
    stored = [json.loads(path.read_bytes()) for path in sorted((root / SUMMARIES).glob("*.json"))]
    current = [summary for summary in stored if summary["format_version"] >= FIRST_WITH_ANSWERS]
    return sorted(current, key=lambda summary: (not summary["real"], -summary["seeds"]))


def set_up(summary: Summary) -> str:
    """Its questions are those that its verdicts rest on."""
    counts = [own["n"] for name in QUESTIONS if (own := summary["verdicts"][name])["verdict"] != "untestable"]
    counts = counts or [summary["questions"]]
    questions = " to ".join(map(str, sorted({min(counts), max(counts)})))
    seeds = f"{summary['seeds']} seed{'s' * (summary['seeds'] != 1)}"
    return f"{summary['reader']}; {summary['data']}, {questions} questions, {seeds}"


def matrix_table(summaries: Sequence[Summary], links: bool) -> pd.DataFrame:
    """As Markdown. With `links`, each verdict leads to its rows, from the project's root."""

    def text(summary: Summary, name: str) -> str:
        record = summary["verdicts"][name]
        verdict = record["verdict"].capitalize()
        if links and record["stage"]:
            verdict = f"[{verdict}](outputs/reference/{summary['profile']}/{record['stage']}/rows.parquet)"
        return f"**{verdict}.** {record['answer']} {summary['caveats'].get(name, '')}".strip()

    columns = {f"`{s['profile']}`: {set_up(s)}": [text(s, name) for name in QUESTIONS] for s in summaries}
    return pd.DataFrame({"Question": list(QUESTIONS.values())} | columns)
