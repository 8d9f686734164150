"""Judges a committed run again from its rows, by today's claims and today's intervals. No model is run."""

from pathlib import Path

import pandas as pd
from docvxqa.analysis import summarise
from docvxqa.analysis.claims import Footing, read_controls
from docvxqa.analysis.paper import read_paper_values
from docvxqa.core.settings import Settings
from docvxqa.show import captioned, forest
from docvxqa.show.style import png, rendered
from docvxqa.store.files import file_hash, write_bytes, write_json
from docvxqa.store.rows import RENAMED_ARMS, csv_bytes, read_csv, read_rows
from docvxqa.study.labels import PAPERS_OWN
from docvxqa.study.manifest import commit
from docvxqa.study.plan import MANIFEST, read_manifest
from docvxqa.study.stages import STAGES
from docvxqa.study.writing import verdict_file

from audit import effects
from audit.arms import plan_arms
from audit.committed import setup_of
from audit.conclusions import conclusions_table
from controls import controls_table, parts_table
from report.charts import CHARTED, table_chart
from tools.stated_claims import stated_claims, stated_in

Files = dict[str, bytes]
WITHDRAWN = {"cold-start.verdict.json"}  # of a claim that is no longer made


def rewrite(folder: Path, files: Files, withdrawn: frozenset[str] = frozenset()) -> None:
    """The manifest goes on vouching for every file, and says which were made after the run, and at which commit."""
    manifest = read_manifest(folder) or {}
    changed = [name for name in files if not (folder / name).exists() or (folder / name).read_bytes() != files[name]]
    for name in changed:
        write_bytes(folder / name, files[name])
        manifest["outputs"][name] = file_hash(folder / name)
    for name in withdrawn:
        (folder / name).unlink()
        manifest["outputs"].pop(name, None)
    if changed or withdrawn:
        earlier = {name: at for name, at in manifest.get("remade", {}).items() if name not in withdrawn}
        write_json(folder / MANIFEST, manifest | {"remade": earlier | dict.fromkeys(changed, commit())})


def audit_files(folder: Path, rows: pd.DataFrame, manifest: dict) -> Files:
    if not (folder / "effects.csv").exists():
        return {}
    stored = read_csv(folder / "effects.csv")
    start = rows.arm.iloc[0]
    sees_gold = plan_arms(Settings(**manifest["settings"]))[0].recipe.gold_answer_mask
    idle = stored.dropna(subset="note").drop_duplicates("id").set_index("id").note.rename(RENAMED_ARMS).to_dict()
    tables = {
        "effects": effects.effects_table(effects.headline_rows(rows), start, idle),
        "freezing": effects.freezing_table(rows),
        "judges": effects.judges_table(rows),
        "collapses": effects.collapses_table(rows),
        "gamma_beta": effects.gamma_beta_table(rows),
        "gold_answer": effects.gold_answer_table(rows, start, sees_gold),
    }
    files = {f"{name}.csv": csv_bytes(table) for name, table in tables.items()}
    caption = setup_of("discrepancies", manifest.get("setup", ""), rows)
    drawn = tables["effects"][tables["effects"].id.isin(rows.arm)]
    files["chart.png"] = png(captioned(forest(drawn), caption))
    if len(tables["freezing"]):
        files["freezing.png"] = png(captioned(forest(tables["freezing"], 4.4), caption))
    return files


def tables_of(stage: str, rows: pd.DataFrame, paper: pd.DataFrame) -> Files:
    tables = {"table": summarise(rows)}
    if stage == "controls":
        tables["parts"] = parts_table(rows)
        tables["controls"] = controls_table(tables["parts"])
    elif stage == "table1":
        tables["by_outcome"] = stated_in("03_table1")["outcome_table"](rows) if "survives" in rows else pd.DataFrame()
    elif stage == "table5":
        tables["prices"] = stated_in("05_table5")["prices_table"](rows, paper)
    return {f"{name}.csv": csv_bytes(table) for name, table in tables.items() if len(table.columns)}


def charts_of(stage: str, rows: pd.DataFrame, setup: str) -> Files:
    if stage not in CHARTED or rows.empty:
        return {}
    chart = table_chart(stage, summarise(rows))
    vector = {"chart.pdf": rendered(chart, "pdf")} if stage.startswith("table") else {}
    return vector | {"chart.png": png(captioned(chart, setup_of(stage, setup, rows)))}


def judge_again(folder: Path, root: Path, pilot: bool) -> None:
    """Stage by stage, so that the controls come before the verdicts that they gate."""
    paper = read_paper_values(root)
    for stage in (name for name in STAGES if (folder / name / "rows.parquet").exists()):
        rows = read_rows(folder / stage / "rows.parquet")
        manifest = read_manifest(folder / stage) or {}
        files = tables_of(stage, rows, paper) | charts_of(stage, rows, manifest.get("setup", ""))
        files |= audit_files(folder / stage, rows, manifest) if STAGES[stage].audits else {}
        stand_in = PAPERS_OWN not in manifest.get("setup", "")
        warm_start = manifest["settings"]["recipe"].get("warm_start", False)
        footing = Footing(read_controls(folder), paper, stand_in, pilot, warm_start)
        if (path := folder / stage / "conclusions.parquet").exists():
            arms = list(read_csv(path.with_suffix(".csv")).arm.unique())
            files["conclusions.csv"] = csv_bytes(conclusions_table(read_rows(path), arms, footing))
        stated = [claim for own, claim in stated_claims().values() if own == stage and not pilot]
        is_strict = manifest["settings"].get("controls", {}).get("giveaway")
        stated = [claim for claim in stated if is_strict or claim.id != "adds-to-teacher"]  # as Table 2's notebook does
        verdicts = dict(verdict_file(stage, claim, rows, footing) for claim in stated)
        stored = frozenset(path.name for path in (folder / stage).glob("*.verdict.json"))
        rewrite(folder / stage, files | verdicts, stored if pilot else stored & WITHDRAWN)
