"""Every set-up's verdicts side by side: a run's summary, the committed ones, and what they say together."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import pandas as pd
from docvxqa.analysis import QUESTION
from docvxqa.analysis.verdicts import Verdict
from docvxqa.core.folders import template_root
from docvxqa.core.settings import EvaluateSettings
from docvxqa.data.generated import GENERATED
from docvxqa.store.files import FORMAT_VERSION
from docvxqa.store.rows import read_rows
from docvxqa.study.plan import read_manifest

from report.names import READERS, SET_NAMES
from report.verdicts import QUESTIONS, SHORT_CLAIMS, Record

Summary = dict[str, Any]
SUMMARIES = "params/references"
ORDER = ["words", "smolvlm", "mini"]  # real pages first
SHOWN = ("id", "claim", "verdict", "evidence", "effect", "withheld_because", "stage")


def headline(rows: pd.DataFrame, area: float) -> str:
    masked, whole = rows[(rows.method == "docvxqa") & (rows.area == area)], rows[rows.method == "unmasked-base"]
    return (
        f"The model scores {masked.anls.mean():.2f} ANLS from the {area * 100:g}% of the page that the mask keeps, "
        f"and {whole.anls.mean():.2f} from all of it."
    )


def summary_of(folder: Path, verdicts: Sequence[Record]) -> Summary:
    manifest, rows = read_manifest(folder / "table1") or {}, read_rows(folder / "table1" / "rows.parquet")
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
    """An older study's folder has none, and gets those that came with the package."""
    paths = sorted((root / SUMMARIES).glob("*.json")) or sorted((template_root() / SUMMARIES).glob("*.json"))
    found = [json.loads(path.read_bytes()) for path in paths]
    return sorted(found, key=lambda summary: [*ORDER, summary["profile"]].index(summary["profile"]))


def set_up(summary: Summary) -> str:
    seeds = f"{summary['seeds']} seed{'s' * (summary['seeds'] != 1)}"
    return f"{summary['reader']}; {summary['data']}, {summary['questions']} questions, {seeds}"


def cell(record: Record) -> tuple[str, str]:
    """The verdict, then the effect that is least favourable to the claim, or why there is no verdict."""
    return (
        (record["verdict"], record["withheld_because"] or record["effect"]) if record["effect"] else ("not tested", "")
    )


def what_held(summary: Summary) -> str:
    claims = [summary["verdicts"][name] for name in SHORT_CLAIMS]
    if all(record["withheld_because"] or not record["effect"] for record in claims):
        return "no claim gets a verdict, because its controls failed or were not measured"
    told = []
    for kind in (*get_args(Verdict), "not tested"):
        names = [SHORT_CLAIMS[record["id"]] for record in claims if cell(record)[0] == kind]
        which = f" ({'; '.join(names)})" if names and kind in ("supported", "contradicted") else ""
        if names or kind == "supported":
            told.append(f"{len(names) or 'none'} {'are' if len(names) > 1 else 'is'} {kind}{which}")
    return "of the seven claims, " + ", ".join(told)


def named_checks(summary: Summary) -> str:
    """In a sentence, for whoever reads no further."""
    effects = {"decoder-frozen": "letting the decoder train", "gamma-beta": "swapping γ and β"}
    told = []
    for name, change in effects.items():
        record = summary["verdicts"][name]
        if record["effect"] and not record["withheld_because"]:
            answer = {"supported": "matters", "contradicted": "matters, the other way than expected"}
            told.append(f"{change} {answer.get(record['verdict'], 'has no consistent detected effect')}")
    return f"{sentence[0].upper()}{sentence[1:]}." if (sentence := ", and ".join(told)) else ""


def matrix_table(summaries: Sequence[Summary]) -> pd.DataFrame:
    """As text, for the README and the index."""
    marks = {"supported": "**Supported**", "contradicted": "**Contradicted**"}

    def text(record: Record) -> str:
        verdict, why = cell(record)
        return f"{marks.get(verdict, verdict.capitalize())}. {why}".strip()

    columns = {f"`{s['profile']}`: {set_up(s)}": [text(s["verdicts"][name]) for name in QUESTIONS] for s in summaries}
    return pd.DataFrame({"Question": list(QUESTIONS.values())} | columns)
