"""The report: one HTML page that needs no other file and no network."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from docvxqa.analysis import RULE, SOURCE_NOTE, summarise
from docvxqa.analysis.claims import read_controls
from docvxqa.analysis.paper import beside_paper, read_paper_values
from docvxqa.show import Shown, readable
from docvxqa.store.rows import read_rows
from docvxqa.study.plan import read_manifest
from docvxqa.study.stages import STAGES
from markupsafe import Markup

from report.agreement import SAME_ANSWERS, TOLERANCE
from report.verdicts import Record


def provenance_table(manifests: Mapping[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "stage": stage,
            "finished": manifest["finished"],
            "seconds": round(manifest["duration_seconds"]),
            "device": manifest["device"],
            "seeds": " ".join(map(str, manifest["seeds"])),
            "commit": (manifest["code"]["commit"] or "")[:10] + "+" * ("+" in (manifest["code"]["commit"] or "")),
            "code hash": manifest["code"]["hash"],
            "rows.parquet SHA-256": manifest["outputs"].get("rows.parquet", "")[:16],
        }
        for stage, manifest in manifests.items()
    )


def readable_tables(folder: Path, root: Path, stages: Iterable[str]) -> dict[str, pd.DataFrame]:
    paper, tables = read_paper_values(root), {}
    for stage in (name for name in stages if name.startswith("table")):
        table = beside_paper(summarise(read_rows(folder / stage / "rows.parquet")), paper, int(stage[-1]))
        tables[stage] = readable(table, *["answer_recall", "context_recall"] * (stage == "table2"))
    return tables


def report_page(folder: Path, root: Path, verdicts: Sequence[Record]) -> str:
    def picture(name: str) -> str:
        return "data:image/png;base64," + base64.b64encode((folder / name).read_bytes()).decode()

    def csv(name: str) -> pd.DataFrame | None:
        return pd.read_csv(folder / name, keep_default_na=False) if (folder / name).exists() else None

    tested = {record["stage"] for record in verdicts if record["differences"]}
    stages = [name for name in STAGES if name in {"priors", "train", "controls", "table1", "discrepancies", *tested}]
    manifests = {stage: manifest for stage in stages if (manifest := read_manifest(folder / stage))}
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["table"] = lambda table: Markup(Shown(pd.DataFrame(table))._repr_html_())
    return environment.from_string(Path(__file__).with_suffix(".html").read_text(encoding="utf-8")).render(
        verdicts=verdicts,
        controls=read_controls(folder),
        rule=RULE,
        tables=readable_tables(folder, root, manifests),
        paper_note=SOURCE_NOTE,
        source=(folder / "discrepancies/source.txt").read_text(encoding="utf-8"),
        tolerance=TOLERANCE,
        same_answers=f"{SAME_ANSWERS:.0%}",
        provenance=provenance_table(manifests),
        manifest=manifests["table1"],
        csv=csv,
        picture=picture,
        has=lambda name: (folder / name).exists(),
    )
