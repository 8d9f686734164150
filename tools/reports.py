"""`make reports`: remake all that is written from the committed references. Nothing is trained or evaluated."""

import re
from argparse import Namespace
from pathlib import Path

import pandas as pd
from docvxqa.analysis.claims import STRESS_SET, read_controls, read_verdicts
from docvxqa.core.settings import EvaluateSettings
from docvxqa.store.files import FORMAT_VERSION, file_hash, write_json, write_text
from docvxqa.store.rows import read_rows
from docvxqa.study.manifest import commit
from docvxqa.study.plan import MANIFEST, Plan, read_manifest
from docvxqa.study.stages import STAGES

from audit.arms import ranked_effects
from report.matrix import SUMMARIES, matrix_table, references, summary_of
from report.page import as_text, report_page
from report.tables import section
from report.verdicts import Record, in_order
from tools.stated_claims import stated_claims

GENERATED_BLOCK = re.compile(r"(<!-- generated: ([\w -]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def verdicts_in(folder: Path) -> list[Record]:
    """As the stages stored them. A stage of format version 1 stored none, so its rows are judged here."""
    stages = [name for name in STAGES if (folder / name / "rows.parquet").exists() and not STAGES[name].one_check]
    found = {record["id"]: record for stage in stages for record in read_verdicts(folder / stage)}
    for name, (stage, claim) in stated_claims().items():
        if stage in stages and not read_verdicts(folder / stage):
            found[name] = claim.record(read_rows(folder / stage / "rows.parquet"), read_controls(folder)) | {
                "stage": stage
            }
    return in_order(found)


def remake_report(folder: Path, root: Path, verdicts: list[Record], with_pages: bool) -> None:
    write_text(path := folder / "report/report.html", report_page(folder, root, verdicts, with_pages))
    manifest = read_manifest(path.parent) or {"format_version": FORMAT_VERSION, "stage": "report", "outputs": {}}
    manifest["outputs"]["report.html"], manifest["report_remade_at_commit"] = file_hash(path), commit()
    write_json(path.parent / MANIFEST, manifest)


def block(root: Path, kind: str, profile: str = "") -> pd.DataFrame:
    """The table that a manual's page asks for with `<!-- generated: kind profile -->`."""
    folder = root / "outputs/reference" / profile
    if kind == "matrix":
        return matrix_table(references(root))
    if kind == "verdicts":
        lines = [
            (f"`{r['id']}`", r["verdict"], r["evidence"], detectable(r)) for r in verdicts_in(folder) if r["effect"]
        ]
        return pd.DataFrame(lines, columns=["Claim", "Verdict", "Evidence", "Could detect"])
    if kind == "effects":
        table = ranked_effects(pd.read_csv(folder / "discrepancies/effects.csv"))
        return table[table.ANLS != ""][["arm", "ANLS", "Pixel Ratio", "ANLS detectable", "seeds"]]
    if kind.startswith("table"):
        choose = EvaluateSettings(**(read_manifest(folder / kind) or {})["settings"]["evaluate"])
        sets = {one["name"]: one["headline"] for one in section(folder, kind, choose) if one["name"] != STRESS_SET}
        return pd.concat(sets, names=["Data", ""]).reset_index(0).drop(columns="Accuracy")
    path = {"controls": "controls/parts.csv", "costs": "table1/costs.csv", "warnings": "table1/warnings.csv"}[kind]
    return as_text(pd.read_csv(folder / path))


def detectable(record: Record) -> str:
    """For each metric, the largest of the smallest effects that its comparisons would detect."""
    largest = pd.DataFrame(record["differences"]).groupby("metric", sort=False).detectable.max()
    return ", ".join(f"{metric} {size:.2f}" for metric, size in largest.items())


def with_generated_tables(text: str, root: Path) -> str:
    def filled(match: re.Match) -> str:
        table = block(root, *match[2].split()).fillna("").astype(str)
        lines = [list(table), ["---"] * table.shape[1], *table.to_numpy()]
        return match[1] + "".join(f"| {' | '.join(line)} |\n" for line in lines) + match[3]

    return GENERATED_BLOCK.sub(filled, text)


def remake_all(root: Path) -> None:
    folders = [path.parents[1] for path in sorted(root.glob("outputs/reference/*/table1/rows.parquet"))]
    verdicts = {folder: verdicts_in(folder) for folder in folders if (folder / "discrepancies/effects.csv").exists()}
    summaries = {folder: summary_of(folder, own) for folder, own in verdicts.items()}
    for folder, summary in summaries.items():
        write_json(root / SUMMARIES / f"{folder.name}.json", summary)
    for folder, summary in summaries.items():
        remake_report(folder, root, verdicts[folder], with_pages=not summary["real"])
    for path in (root / "README.md", root / "docs/results.md"):
        if path.exists():
            write_text(path, with_generated_tables(path.read_text(encoding="utf-8"), root))
    print(f"Remade the reports and summaries of {', '.join(folder.name for folder in summaries) or 'no reference'}")


def main(plan: Plan, arguments: Namespace) -> None:
    remake_all(plan.root)
