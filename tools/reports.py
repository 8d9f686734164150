"""`make reports`: remake all that is written from the committed references. Nothing is trained or evaluated."""

import re
from argparse import Namespace
from pathlib import Path

import pandas as pd
from docvxqa.analysis import QUESTIONS, SOURCE_NOTE, STRESS_SET
from docvxqa.analysis.differences import signed
from docvxqa.core.settings import EvaluateSettings
from docvxqa.show.style import png
from docvxqa.store.files import write_json, write_text
from docvxqa.store.profiles import load_settings
from docvxqa.store.rows import csv_bytes, read_csv, write_rows
from docvxqa.study.plan import Plan, read_manifest
from docvxqa.study.stages import STAGES

from audit.effects import ranked_effects
from report import exports
from report.matrix import SUMMARIES, matrix_table, references, summary_of
from report.overview import overview
from report.page import as_text, report_page
from report.published import rows_to_ship
from report.tables import exported, section
from report.verdicts import Record, agreement_of, claim_tables, verdicts_of
from tools.judging import judge_again, rewrite

GENERATED_BLOCK = re.compile(r"(<!-- generated: ([\w -]+) -->\n).*?(<!-- end -->)", re.DOTALL)


TABLES = {
    "controls": "controls/parts.csv",
    "room": "controls/room.csv",
    "costs": "table1/costs.csv",
    "warnings": "table1/warnings.csv",
    "outcomes": "table1/by_outcome.csv",
    "prices": "table5/prices.csv",
}


def verdicts_in(folder: Path) -> list[Record]:
    return verdicts_of(folder, [name for name in STAGES if not STAGES[name].part_of])


def is_pilot(folder: Path, root: Path) -> bool:
    """A run without controls can give no verdict either."""
    has_profile = (root / f"params/{folder.name}.yaml").exists()
    return not (folder / "controls").exists() or (has_profile and load_settings(folder.name).pilot)


def remake_report(folder: Path, root: Path, with_pages: bool) -> None:
    verdicts = verdicts_in(folder)
    pilot = is_pilot(folder, root)
    setup = (read_manifest(folder / "table1") or {}).get("setup", "")
    stages = [name for name in STAGES if (folder / name / "rows.parquet").exists()]
    agreement = agreement_of(folder, folder, stages)
    tables = {"agreement": agreement} | ({} if pilot else claim_tables(verdicts, setup))
    files = {f"{name}.csv": csv_bytes(table) for name, table in tables.items()}
    for stage in (stage for stage in stages if stage.startswith("table")):
        table = exported(folder, root, stage)
        caption = f"Table {stage[-1]}. {setup} {SOURCE_NOTE}"
        files |= {f"{stage}.md": exports.markdown(table, caption), f"{stage}.tex": exports.latex(table, caption)}
    files["report.html"] = report_page(folder, root, verdicts, agreement, pilot, with_pages).encode()
    rewrite(folder / "report", files, frozenset(path.name for path in folder.glob("report/*.csv")) - set(files))


def with_difference(claims: pd.DataFrame) -> pd.Series:
    numbers = claims.difference.map(lambda value: f" ({signed(value)})").where(claims.verdict != "untestable", "")
    return claims.verdict + numbers


def block(root: Path, kind: str, profile: str = "") -> pd.DataFrame:
    """The table that a manual's page asks for with `<!-- generated: kind profile -->`."""
    folder = root / "outputs/reference" / profile
    if kind == "matrix":
        return matrix_table(references(root))
    if kind == "verdicts":
        lines = [(f"`{r['id']}`", r["verdict"], r["answer"], r["evidence"]) for r in verdicts_in(folder)]
        return pd.DataFrame(lines, columns=["Claim", "Verdict", "Answer", "Evidence"])
    if kind == "seeds":
        runs = [folder, *sorted(folder.parent.glob(f"{profile}-seeds-*"))]
        claims = {run.name: read_csv(run / "report/claims.csv").set_index("id").loc[list(QUESTIONS)] for run in runs}
        return (
            pd.DataFrame({f"`{name}`": with_difference(own) for name, own in claims.items()})
            .rename_axis("Claim")
            .reset_index()
        )
    if kind == "effects":
        table = ranked_effects(pd.read_csv(folder / "discrepancies/effects.csv"))
        return table[table.ANLS != ""][["arm", "ANLS", "Pixel Ratio", "ANLS detectable", "seeds"]]
    if kind.startswith("table"):
        choose = EvaluateSettings(**(read_manifest(folder / kind) or {})["settings"]["evaluate"])
        sets = {one["name"]: one["headline"] for one in section(folder, kind, choose) if one["name"] != STRESS_SET}
        return pd.concat(sets, names=["Data", ""]).reset_index(0).drop(columns="Accuracy")
    table = read_csv(folder / TABLES[kind])
    table = table[table.dataset != STRESS_SET] if kind == "controls" else table
    return as_text(table[table.comparison == "docvxqa − prior"] if kind == "outcomes" else table)


def with_generated_tables(text: str, root: Path) -> str:
    def filled(match: re.Match) -> str:
        table = block(root, *match[2].split()).fillna("").astype(str)
        lines = [list(table), ["---"] * table.shape[1], *table.to_numpy()]
        return match[1] + "".join(f"| {' | '.join(line)} |\n" for line in lines) + match[3]

    return GENERATED_BLOCK.sub(filled, text)


def remake_all(root: Path) -> None:
    folders = [path.parents[1] for path in sorted(root.glob("outputs/reference/*/table1/rows.parquet"))]
    for folder in folders:
        judge_again(folder, root, is_pilot(folder, root))
    whole = [folder for folder in folders if (folder / "discrepancies/effects.csv").exists()]
    summaries = {folder: summary_of(folder, verdicts_in(folder)) for folder in whole}
    for folder, summary in summaries.items():
        if not is_pilot(folder, root):
            write_json(root / SUMMARIES / f"{folder.name}.json", summary)
            write_rows(root / SUMMARIES / f"{folder.name}.parquet", rows_to_ship(folder))
    for folder, summary in summaries.items():
        if read_manifest(folder / "report"):
            remake_report(folder, root, with_pages=not summary["real"])
    if (root / "docs").is_dir():
        (root / "docs/effects.png").write_bytes(png(overview(references(root))))
    for path in (root / "README.md", root / "docs/results.md"):
        if path.exists():
            write_text(path, with_generated_tables(path.read_text(encoding="utf-8"), root))
    print(f"Remade the reports and summaries of {', '.join(folder.name for folder in summaries) or 'no reference'}")


def main(plan: Plan, arguments: Namespace) -> None:
    remake_all(plan.root)
