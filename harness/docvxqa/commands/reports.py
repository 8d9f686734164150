"""`make reports`: remake all that is written from the committed references. Nothing is trained or evaluated."""

import re
from argparse import Namespace
from pathlib import Path

import nbformat
import pandas as pd
from docvxqa.analysis import STRESS_SET
from docvxqa.core.folders import is_checkout
from docvxqa.report.audit import grid
from docvxqa.report.matrix import SUMMARIES, matrix_table, references, summary_of
from docvxqa.report.names import method_name
from docvxqa.report.overview import overview
from docvxqa.report.published import ranking, rows_to_ship
from docvxqa.report.timings import bench_lines, stage_minutes
from docvxqa.report.verdicts import Record, verdicts_of
from docvxqa.show.style import png
from docvxqa.store.files import write_json, write_text
from docvxqa.store.rows import read_csv, read_rows, write_rows
from docvxqa.study.kernel import kernel
from docvxqa.study.plan import Plan, read_manifest
from docvxqa.study.replay import is_pilot, replay, replay_stage
from docvxqa.study.stages import STAGES

GENERATED_BLOCK = re.compile(r"(<!-- generated: ([\w -]+) -->\n).*?(<!-- end -->)", re.DOTALL)
READINGS = {"corrected": "As intended", "decoder-trains": "Decoder trains", "gamma-beta": "γ and β as printed"}
INDEX = "notebooks/00_index.ipynb"


def verdicts_in(folder: Path) -> list[Record]:
    return verdicts_of(folder, [name for name in STAGES if not STAGES[name].part_of])


def giveaway_table(reference: Path) -> pd.DataFrame:
    lines = []
    for path in sorted(reference.glob("*/controls/parts.csv")):
        parts, profile = read_csv(path), (read_manifest(path.parent) or {})["settings"]["profile"]
        whole = parts[parts.part == "whole"].set_index("dataset").value
        counts = read_rows(path.with_name("rows.parquet")).query("view == 'answer'").groupby("dataset").size()
        for alone in parts[(parts.id == "judge-giveaway") & (parts.dataset != STRESS_SET)].itertuples():
            numbers = f"{whole[alone.dataset]:.2f}", f"{alone.value:.2f} [{alone.low:.2f}, {alone.high:.2f}]"
            lines.append((f"`{profile}`", alone.dataset, counts[alone.dataset], *numbers))
    return pd.DataFrame(lines, columns=["Judge", "Data", "Questions", "From the whole page", "From the answer alone"])


def verdicts_grid(folder: Path) -> pd.DataFrame:
    """The verdicts alone, without a column that has none."""
    table = grid(read_csv(folder / "discrepancies/conclusions.csv")).replace(r" \(.*\)$", "", regex=True)
    return table.loc[:, table.ne("untestable").any()].rename(columns=READINGS)


def short_table1(folder: Path) -> pd.DataFrame:
    """Of Table 1 on a run's one data set, as far as the paper's values are known."""
    table = read_csv(folder / "report/table1-paper.csv").dropna(subset="paper_anls").drop_duplicates("method")

    def beside(metric: str) -> list[str]:
        pairs = zip(table[metric], table[f"paper_{metric}"], strict=True)
        return [f"{ours:.0%}" + (f" ({theirs:.0%})" if pd.notna(theirs) else "") for ours, theirs in pairs]

    names = table.method.map(method_name)
    return pd.DataFrame({"Method": names, "Accuracy": beside("accuracy"), "Page kept": beside("pixel_ratio")})


def block(root: Path, kind: str, profile: str = "") -> str:
    """What a manual's page asks for with `<!-- generated: kind profile -->`."""
    folder = root / "outputs/reference" / profile
    table = {
        "matrix": lambda: matrix_table(references(root)),
        "grid": lambda: verdicts_grid(folder),
        "table1": lambda: short_table1(folder),
        "ranking": lambda: ranking(rows_to_ship(folder)).drop(columns="Survives"),
        "giveaway": lambda: giveaway_table(folder),
        "minutes": lambda: stage_minutes(folder),
        "bench": lambda: bench_lines(folder.parent, profile),
    }[kind]()
    lines = [list(table), ["---" for _ in table], *table.astype(str).to_numpy()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def with_generated_tables(text: str, root: Path) -> str:
    return GENERATED_BLOCK.sub(lambda match: match[1] + block(root, *match[2].split()) + match[3], text)


def remake_manual(root: Path) -> None:
    (root / "docs/effects.png").write_bytes(png(overview(references(root))))
    for path in (root / "README.md", root / "docs/results.md", root / "docs/speed.md"):
        write_text(path, with_generated_tables(path.read_text(encoding="utf-8"), root))
    index = nbformat.read(root / INDEX, 4)
    index.cells[0].source = with_generated_tables(index.cells[0].source, root)
    write_text(root / INDEX, nbformat.writes(index) + "\n")


def remake_all(root: Path) -> None:
    folders = sorted({path.parents[1] for path in root.glob("outputs/reference/*/table*/rows.parquet")})
    with kernel() as shared_kernel:
        for folder in folders:
            replay(folder, shared_kernel)
            if (folder / "table1").exists() and not is_pilot(folder):
                write_json(root / SUMMARIES / f"{folder.name}.json", summary_of(folder, verdicts_in(folder)))
                write_rows(root / SUMMARIES / f"{folder.name}.parquet", rows_to_ship(folder))
        for folder in (folder for folder in folders if read_manifest(folder / "report")):  # each shows all summaries
            replay_stage(folder, STAGES["report"], shared_kernel)
    if is_checkout(root):
        remake_manual(root)
    print(f"Remade the reports of {', '.join(folder.name for folder in folders) or 'no reference'}")


def main(plan: Plan, arguments: Namespace) -> None:
    remake_all(plan.root)
