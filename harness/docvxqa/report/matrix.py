"""Every set-up's verdicts side by side: a run's summary, the committed ones, and what they say together."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from docvxqa.analysis import QUESTION
from docvxqa.analysis.differences import signed
from docvxqa.core.data_sets import GENERATED
from docvxqa.core.errors import counted
from docvxqa.core.recipe import stored_variant
from docvxqa.report.names import READERS, set_name
from docvxqa.report.verdicts import Record, is_of_fidelity
from docvxqa.store.files import FORMAT_VERSION
from docvxqa.store.rows import read_rows
from docvxqa.study.agreement import SUMMARIES
from docvxqa.study.plan import RULE_VERSION, read_manifest
from docvxqa.study.stages import STAGES

Summary = dict[str, Any]
OF_A_STAGE = ("key", "finished", "settings", "models", "variant", "duration_seconds", "device")


def for_agreement(manifest: dict[str, Any]) -> dict[str, Any]:
    runs = {name: content for name, content in manifest["outputs"].items() if "S+M+TI" in name and ".." in name}
    asked = {name: content for name, content in manifest["inputs"].items() if name.startswith("questions/")}
    return {name: manifest[name] for name in OF_A_STAGE if name in manifest} | {"outputs": runs, "inputs": asked}


def summary_of(folder: Path, verdicts: Sequence[Record]) -> Summary:
    manifests = {name: manifest for name in STAGES if (manifest := read_manifest(folder / name))}
    manifest, rows = manifests["table1"], read_rows(folder / "table1" / "rows.parquet")
    settings, sets = manifest["settings"], list(rows.dataset.unique())
    reader = settings["reader"]["kind" if ":" in settings["reader"]["kind"] else "model"]
    return {
        "format_version": FORMAT_VERSION,
        "profile": settings["profile"],
        "reader": READERS.get(reader, Path(reader).name),
        "data": " and ".join(map(set_name, sets)),
        "real": not set(sets) <= set(GENERATED),
        "papers_own": manifest.get("papers_setup", False),
        "questions": len(rows[QUESTION].drop_duplicates()),
        "seeds": rows[rows.method == "docvxqa"].seed.nunique(),
        "rows": manifest["outputs"]["rows.parquet"],
        "variant": stored_variant(manifest, settings["recipe"]),
        "verdicts": {record["id"]: record | {"by_set": {}} for record in verdicts},
        "stages": {name: for_agreement(manifest) for name, manifest in manifests.items()},
    }


def references(root: Path) -> list[Summary]:
    """The default profile comes first. A summary of an earlier format holds verdicts that are withdrawn."""
    stored = [json.loads(path.read_bytes()) for path in (root / SUMMARIES).glob("*.json")]
    return sorted(
        (summary for summary in stored if summary["format_version"] >= RULE_VERSION), key=lambda s: s["profile"]
    )


def questions_in(summaries: Sequence[Summary]) -> dict[str, str]:
    """By their claims' ids, those that any of these set-ups could test, but for the fidelity studies'."""
    records = [record for summary in summaries for record in summary["verdicts"].values()]
    return {r["id"]: r["question"] for r in records if r["verdict"] != "untestable" and not is_of_fidelity(r)}


def set_up(summary: Summary) -> str:
    variant = f"; the variant {summary['variant']}" if summary["variant"] else ""
    sizes = f"{summary['questions']} questions, {counted(summary['seeds'], 'seed')}"
    return f"{summary['reader']}; {summary['data']}, {sizes}{variant}"


def matrix_table(root: Path) -> pd.DataFrame:
    """As Markdown for the manual. Each verdict leads to the executed notebook that gave it."""

    def text(summary: Summary, name: str) -> str:
        record = summary["verdicts"].get(name)
        if record is None or record["verdict"] == "untestable":
            return "not measured"
        folder = Path("outputs/reference", summary["profile"], record["stage"])
        notebooks = [
            path.name for path in sorted((root / folder).glob("*.ipynb")) if f"({name}: " in path.read_text("utf-8")
        ]
        numbers = (signed(record[n], record["metric"] == "Pixel Ratio", 2) for n in ("difference", "low", "high"))
        return "[{}](../{}) {} [{}, {}]".format(record["verdict"], folder / notebooks[0], *numbers)

    summaries = references(root)
    questions = questions_in(summaries)
    columns = {f"`{summary['profile']}`": [text(summary, name) for name in questions] for summary in summaries}
    return pd.DataFrame({"Question": list(questions.values())} | columns)
