"""The report: one HTML page that needs no other file and no network."""

import base64
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from docvxqa.analysis import RULE
from docvxqa.analysis.claims import read_controls
from docvxqa.core.folders import template_root
from docvxqa.core.variant import named
from docvxqa.report.audit import KEY as GRID_KEY
from docvxqa.report.audit import grid, ranked_effects, what_changes
from docvxqa.report.discrepancies import described
from docvxqa.report.explorer import explorer_data
from docvxqa.report.matrix import Summary, questions_in, references, set_up, summary_of
from docvxqa.report.names import at_areas, method_name
from docvxqa.report.overview import overview
from docvxqa.report.paper_tables import TITLES, by_set, key_of
from docvxqa.report.published import ranking, rows_to_ship
from docvxqa.report.tables import section, stage_beside_paper
from docvxqa.report.verdicts import Record
from docvxqa.show.style import png
from docvxqa.store.rows import read_csv, read_rows
from docvxqa.study.agreement import TOLERANCE
from docvxqa.study.plan import in_manifest, read_manifest, stored_settings
from docvxqa.study.stages import STAGES, TABLES


def provenance_table(manifests: Mapping[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "stage": stage,
            "finished": manifest["finished"],
            "seconds": round(manifest["duration_seconds"]),
            "device": manifest["device"],
            "seeds": " ".join(map(str, manifest["seeds"])),
            "commit": re.sub(r"(?<=^\w{10})\w+|changes", "", manifest["code"]["commit"] or ""),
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


def findings(verdicts: Sequence[Record], conclusions: pd.DataFrame | None) -> list[tuple[str, str, str]]:
    """The answers that open the report, each after the anchor of its numbers and its question."""
    headlines = [record for record in verdicts if record["conclusion"] or record["id"] == "beats-attention-row"]
    tested = [record for record in headlines if record["verdict"] != "untestable"]
    found = [(f"claim-{record['id']}", record["question"], record["answer"]) for record in tested]
    if not found or conclusions is None:
        return found
    changes = what_changes(conclusions)
    return [*found, ("grid", "Does a discrepancy between the paper and its code change a conclusion?", changes)]


def report_page(folder: Path, root: Path, verdicts: Sequence[Record], agreement: pd.DataFrame, pilot: bool) -> str:
    """From a profile's folder."""

    def has(name: str) -> bool:
        return in_manifest((folder / name).parent, Path(name).name)

    def picture(name: str) -> str:
        return as_link((folder / name).read_bytes())

    def csv(name: str) -> pd.DataFrame | None:
        return read_csv(folder / name) if has(name) else None

    tested = {record["stage"] for record in verdicts}
    stages = [name for name in STAGES if name in {"priors", "train", "controls", "table1", "discrepancies", *tested}]
    manifests = {stage: manifest for stage in stages if (manifest := read_manifest(folder / stage))}
    choose = stored_settings(manifests["table1"]).evaluate
    columns = columns_of(summary_of(folder, verdicts), root)
    beside = {stage: stage_beside_paper(folder, root, stage) for stage in TABLES if stage in manifests}
    tables = {stage: (by_set(table), key_of(table), section(folder, stage, choose)) for stage, table in beside.items()}
    conclusions = csv("discrepancies/conclusions.csv")
    effects = pd.read_csv(folder / "discrepancies/effects.csv")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    filters = (as_text, method_name, named, set_up)
    environment.filters |= {function.__name__: function for function in filters}
    return environment.get_template("page.html").render(
        columns=columns,
        example=as_link((template_root() / "samples/receipt-explained.png").read_bytes()),
        findings=findings(verdicts, conclusions),
        overview=as_link(png(overview(columns[:1]))),
        ranking=ranking(rows_to_ship(folder)).drop(columns="Seconds"),
        deciding_areas=at_areas(read_rows(folder / "table1/rows.parquet")),
        questions=questions_in(columns),
        verdicts=verdicts,
        rule=RULE,
        controls=read_controls(folder),
        tables=tables,
        middle_area=f"{choose.middle_area * 100:g}%",
        titles=TITLES,
        grid=None if conclusions is None else (grid(conclusions), what_changes(conclusions), GRID_KEY.replace("`", "")),
        explorer=explorer_data(folder),
        effects=ranked_effects(effects),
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
        return "" if pd.isna(value) else f"{value:.3f}" if isinstance(value, float) else named(str(value))

    return pd.DataFrame(table).map(shown).rename(columns=lambda name: name.replace("_", " "))
