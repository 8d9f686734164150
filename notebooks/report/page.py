"""The report: one HTML page that needs no other file and no network."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from docvxqa.analysis import QUESTIONS, RULE, SOURCE_NOTE
from docvxqa.analysis.claims import read_controls
from docvxqa.analysis.paper import read_paper_values
from docvxqa.core.settings import EvaluateSettings
from docvxqa.show.style import png
from docvxqa.store.rows import read_csv
from docvxqa.study.agreement import TOLERANCE
from docvxqa.study.plan import read_manifest, vouched_for
from docvxqa.study.stages import STAGES

from audit.catalogue import described
from audit.effects import ranked_effects
from report.explorer import explorer_data
from report.findings import five_findings, footing, unsteadiness
from report.matrix import Summary, references, set_up, summary_of
from report.names import method_name
from report.overview import overview
from report.tables import effects_sentence, papers_table, section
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
            "rows.parquet SHA-256": manifest.get("published", manifest["outputs"]).get("rows.parquet", "")[:16],
        }
        for stage, manifest in manifests.items()
    )


def columns_of(own: Summary, root: Path) -> list[Summary]:
    """This run first. A committed run is not shown twice."""
    others = references(root)
    committed = any(other["rows"] == own["rows"] for other in others)
    first = own | {"title": own["profile"] if committed else f"This run ({own['profile']})", "anchor": "claim"}
    others = [s | {"title": s["profile"], "anchor": f"on-{s['profile']}"} for s in others if s["rows"] != own["rows"]]
    return [first, *others]


def as_link(picture: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(picture).decode()


def leading(columns: Sequence[Summary], root: Path) -> Summary:
    """Whose findings open the page: the paper's own set-up, or else the first of the references."""
    if columns[0]["papers_own"] or not references(root):
        return columns[0]
    return next(column for column in columns if column["rows"] == references(root)[0]["rows"])


def report_page(folder: Path, root: Path, verdicts: Sequence[Record], agreement: pd.DataFrame, pilot: bool) -> str:
    """From a profile's folder."""

    def has(name: str) -> bool:
        return vouched_for((folder / name).parent, Path(name).name)

    def picture(name: str) -> str:
        return as_link((folder / name).read_bytes())

    def csv(name: str) -> pd.DataFrame | None:
        return read_csv(folder / name) if has(name) else None

    tested = {record["stage"] for record in verdicts}
    stages = [name for name in STAGES if name in {"priors", "train", "controls", "table1", "discrepancies", *tested}]
    manifests = {stage: manifest for stage in stages if (manifest := read_manifest(folder / stage))}
    choose, paper = EvaluateSettings(**manifests["table1"]["settings"]["evaluate"]), read_paper_values(root)
    tables = {s: (section(folder, s, choose), papers_table(paper, s)) for s in manifests if s.startswith("table")}
    effects = pd.read_csv(folder / "discrepancies/effects.csv")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    filters = (as_text, five_findings, footing, method_name, set_up, unsteadiness)
    environment.filters |= {function.__name__: function for function in filters}
    columns = columns_of(summary_of(folder, verdicts), root)
    return environment.get_template("page.html").render(
        columns=columns,
        lead=leading(columns, root),
        example=as_link(Path(__file__).with_name("example.png").read_bytes()),
        overview=as_link(png(overview(columns[pilot:]))),
        questions=QUESTIONS,
        verdicts=verdicts,
        rule=RULE,
        controls=read_controls(folder),
        tables=tables,
        middle_area=f"{choose.middle_area * 100:g}%",
        paper_note=SOURCE_NOTE,
        explorer=explorer_data(folder),
        effects=ranked_effects(effects),
        effects_sentence=effects_sentence(effects),
        source=(folder / "discrepancies/source.txt").read_text(encoding="utf-8"),
        checks=described(pd.read_csv(folder / "discrepancies/checks.csv", keep_default_na=False)),
        tolerance=TOLERANCE,
        agreement=agreement,
        pilot=pilot,
        provenance=provenance_table(manifests),
        manifest=manifests["table1"],
        csv=csv,
        picture=picture,
        has=has,
    )


def as_text(table: Any) -> pd.DataFrame:
    def shown(value: Any) -> str:
        return "" if pd.isna(value) else f"{value:.3f}" if isinstance(value, float) else str(value)

    return pd.DataFrame(table).map(shown).rename(columns=lambda name: name.replace("_", " "))
