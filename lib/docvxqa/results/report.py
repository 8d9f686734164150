"""The report: one HTML page that needs no other file and no network."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup

from docvxqa.audit.arms import ranked_effects
from docvxqa.audit.catalogue import described
from docvxqa.pipeline.plan import Plan, read_manifest
from docvxqa.results.agreement import SAME_ANSWERS, TOLERANCE
from docvxqa.results.claims import ALL_CLAIMS, COLD_START, own_claims
from docvxqa.results.gating import read_controls
from docvxqa.results.labels import describe_setup
from docvxqa.results.paper import SOURCE_NOTE
from docvxqa.results.rows import read_rows
from docvxqa.results.tables import Shown
from docvxqa.results.verdicts import RULE, Finding, differences_table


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


def render_report(
    plan: Plan,
    claims: Sequence[Finding],
    studies: Sequence[Finding],
    tables: Mapping[str, pd.DataFrame],
    agreement: pd.DataFrame,
    by_set: pd.DataFrame | None = None,
) -> str:
    def picture(name: str) -> str:
        return "data:image/png;base64," + base64.b64encode((plan.folder / name).read_bytes()).decode()

    audit, stages = (
        plan.folder / "discrepancies",
        ["priors", "train", "controls", *tables, "discrepancies", *(s.id for s in studies)],
    )
    manifests = {stage: manifest for stage in stages if (manifest := read_manifest(plan.folder / stage))}
    controls = read_controls(plan.folder)
    stage_of = {c.id: c.stage for c in (*ALL_CLAIMS.values(), *own_claims(plan.settings.evaluate.explainers))}
    costs = plan.folder / "table1" / "costs.csv"
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"table": lambda table: Markup(Shown(table)._repr_html_()), "differences": differences_table}
    return environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8")).render(
        profile=plan.settings.profile,
        setup=describe_setup(plan),
        claims=[(finding, stage_of[finding.id]) for finding in claims],
        by_set=by_set,
        costs=pd.read_csv(costs, keep_default_na=False) if costs.exists() else None,
        controls=controls,
        control_parts=None if controls.empty else pd.read_csv(plan.folder / "controls" / "parts.csv"),
        cold_start=COLD_START.judged(read_rows(audit / "rows.parquet"), controls),
        rule=RULE,
        tables=tables,
        paper_note=SOURCE_NOTE,
        source=(audit / "source.txt").read_text(encoding="utf-8"),
        checks=described(pd.read_csv(audit / "checks.csv", keep_default_na=False)),
        effects=ranked_effects(pd.read_csv(audit / "effects.csv")),
        studies=studies,
        agreement=agreement,
        tolerance=TOLERANCE,
        same_answers=f"{SAME_ANSWERS:.0%}",
        provenance=provenance_table(manifests),
        manifest=manifests["table1"],
        picture=picture,
        has=lambda name: (plan.folder / name).exists(),
    )
