"""`make reports`: remake all that is written from the committed references. Nothing is trained or evaluated."""

import re
import shutil
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from docvxqa.analysis import MARGIN, estimate
from docvxqa.analysis.paper import read_paper_values
from docvxqa.core.folders import is_checkout
from docvxqa.report.audit import grid, ranked_effects
from docvxqa.report.matrix import matrix_table, references, summary_of
from docvxqa.report.names import method_name, setting_name
from docvxqa.report.overview import overview
from docvxqa.report.paper_tables import by_set
from docvxqa.report.published import ranking, rows_to_ship
from docvxqa.report.tables import stage_beside_paper
from docvxqa.report.timings import bench_lines, stage_minutes
from docvxqa.report.verdicts import Record, verdicts_of
from docvxqa.show.style import png
from docvxqa.store.files import write_json, write_text
from docvxqa.store.rows import read_csv, read_rows, write_rows
from docvxqa.study.agreement import SUMMARIES
from docvxqa.study.kernel import kernel
from docvxqa.study.plan import Plan, read_manifest
from docvxqa.study.replay import is_pilot, replay, replay_stage
from docvxqa.study.stages import STAGES, TABLES

GENERATED_BLOCK = re.compile(r"(<!-- generated: ([\w -]+) -->\n).*?(<!-- end -->)", re.DOTALL)
WRITTEN = ("outputs/reference", SUMMARIES, "docs")


def verdicts_in(folder: Path) -> list[Record]:
    return verdicts_of(folder, [name for name in STAGES if not STAGES[name].arms])


def giveaway_table(reference: Path) -> pd.DataFrame:
    lines = []
    for path in sorted(reference.glob("*/controls/parts.csv")):
        parts, profile = read_csv(path), (read_manifest(path.parent) or {})["settings"]["profile"]
        whole = parts[parts.part == "whole"].set_index("dataset").value
        counts = read_rows(path.with_name("rows.parquet")).query("view == 'answer'").groupby("dataset").size()
        for alone in parts[parts.id == "judge-giveaway"].itertuples():
            numbers = f"{whole[alone.dataset]:.2f}", f"{alone.value:.2f} [{alone.low:.2f}, {alone.high:.2f}]"
            lines.append((f"`{profile}`", alone.dataset, counts[alone.dataset], *numbers))
    for path in sorted(reference.glob("*/fidelity/judge/rows.parquet")):
        for dataset, rows in read_rows(path).query("judge == 'pixels'").groupby("dataset"):
            whole, lone = (
                estimate(rows[rows.method == name], "accuracy") for name in ("unmasked-base", "answer-alone")
            )
            numbers = f"{whole.value:.2f}", "{:.2f} [{:.2f}, {:.2f}]".format(lone.value, *lone.interval())
            lines.append(("SmolVLM, on pixels", dataset, lone.questions, *numbers))
    return pd.DataFrame(lines, columns=["Judge", "Data", "Questions", "From the whole page", "From the answer alone"])


def short_table1(folder: Path, root: Path) -> pd.DataFrame:
    """The mask's headline row, every row that ties or beats it, and each other method's best."""
    table = stage_beside_paper(folder, root, "table1")
    mask = table[table.method == "docvxqa"].accuracy.iloc[0]
    is_best = table.index.isin(table.groupby("method").accuracy.idxmax())
    table = table[is_best | (table.accuracy >= mask - MARGIN)]
    names = {"Method": table.method.map(method_name), "Kept": list(map(setting_name, table.itertuples()))}
    numbers = (
        table[["accuracy", "pixel_ratio"]].map("{:.2f}".format).set_axis(["Accuracy", "Share of the page"], axis=1)
    )
    return pd.DataFrame(names).join(numbers)


def largest_effects(folder: Path) -> pd.DataFrame:
    stage = "discrepancies/all" if (folder / "discrepancies/all").exists() else "discrepancies"
    effects = read_csv(folder / stage / "effects.csv")
    detected = effects[effects.id.isin(effects.id[effects.detected.isin(["higher", "lower"])])]
    return ranked_effects(detected[detected.metric != "ANLS"]).drop(columns=["seeds", "note"])


def block(root: Path, kind: str, profile: str = "") -> str:
    """What a manual's page asks for with `<!-- generated: kind profile -->`."""
    folder = root / "outputs/reference" / profile
    table = {
        "matrix": lambda: matrix_table(root),
        "grid": lambda: grid(read_csv(folder / "discrepancies/conclusions.csv")),
        "short-table1": lambda: short_table1(folder, root),
        "effects": lambda: largest_effects(folder),
        **{name: lambda: next(iter(by_set(stage_beside_paper(folder, root, kind)).values())) for name in TABLES},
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
    for path in (root / "docs/results.md", root / "docs/speed.md", root / "README.md"):  # the last has no copy
        write_text(path, with_generated_tables(path.read_text(encoding="utf-8"), root))


@contextmanager
def undone_on_failure(root: Path) -> Iterator[None]:
    with TemporaryDirectory() as scratch:
        folders = {root / name: Path(scratch, name) for name in WRITTEN}
        for folder, copy in folders.items():
            if folder.exists():
                shutil.copytree(folder, copy)
        try:
            yield
        except BaseException:
            for folder, copy in folders.items():
                shutil.rmtree(folder, ignore_errors=True)
                if copy.exists():
                    shutil.copytree(copy, folder)
            raise


def remake_all(root: Path) -> None:
    read_paper_values(root)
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
    with undone_on_failure(plan.root):
        remake_all(plan.root)
