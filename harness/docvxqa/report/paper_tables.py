"""The paper's three tables as text: for a notebook, the terminal, the report's page and its files."""

from typing import Any

import pandas as pd
from docvxqa.analysis import METRICS, SOURCE_NOTE, STRESS_SET, metric_name
from docvxqa.analysis.paper_tables import paper_table
from docvxqa.data.generated import GENERATED
from docvxqa.report import exports
from docvxqa.report.names import method_name, set_name, setting_name
from docvxqa.store.rows import csv_bytes
from docvxqa.study.writing import StageFolder
from IPython.display import Markdown

TITLES = {1: "DocVXQA against other explainers", 2: "What each term of the objective does", 5: "How many boxes?"}
KEY = f"Each cell has our value, and in brackets the paper's. {SOURCE_NOTE}"
OF_THE_MASK = ("unmasked-trained", "docvxqa", "S+M+TI")


def cell(line: Any, metric: str) -> str:
    theirs = getattr(line, f"paper_{metric}")
    text = "?" if pd.isna(theirs) else f"{theirs:.2f}"
    return f"{getattr(line, metric):.2f} ({text}{'†' if metric in line.paper_derived.split() else ''})"


def name_of(method: str, warm_start: bool) -> str:
    if warm_start and method in OF_THE_MASK:
        return "Our warm-started variant" + (", whole page" if method == "unmasked-trained" else "")
    return method_name(method)


def heading(lines: pd.DataFrame) -> str:
    name, beside = lines.dataset.iloc[0], lines.paper_dataset.iloc[0]
    kind = "the generated stress set, " if name == STRESS_SET else "generated, " if name in GENERATED else ""
    return f"On {set_name(name)} ({kind}n = {lines.n.max()}), beside the paper's {beside}"


def by_set(table: pd.DataFrame, warm_start: bool) -> dict[str, pd.DataFrame]:
    """A `paper_table` for each data set, under its heading. Empty answers get a column if there are any."""
    shown = {}
    for _, own in table.groupby("dataset", sort=False):
        lines = list(own.itertuples())
        columns = {"Method": [name_of(line.method, warm_start) for line in lines], "Kept": map(setting_name, lines)}
        columns |= {metric_name(metric): [cell(line, metric) for line in lines] for metric in METRICS}
        if own.no_answer.gt(0).any():
            columns["No answer"] = own.no_answer.map("{:.2f}".format)
        shown[heading(own)] = pd.DataFrame({name: list(cells) for name, cells in columns.items()})
    return shown


def as_markdown(sets: dict[str, pd.DataFrame]) -> str:
    return "\n".join(exports.markdown(lines, f"{title}:").decode() for title, lines in sets.items())


def as_plain_text(sets: dict[str, pd.DataFrame], number: int) -> str:
    tables = [f"{title}:\n{exports.plain_text(lines)}" for title, lines in sets.items()]
    return "\n\n".join([f"Table {number}: {TITLES[number]}", *tables])


def show_paper_table(study: StageFolder, rows: pd.DataFrame, number: int) -> Markdown:
    """It also leaves the table in `printed.txt`, with which `make` ends."""
    sets = by_set(paper_table(rows, study.paper, number), study.settings.recipe.warm_start)
    study.save_file("printed.txt", f"{as_plain_text(sets, number)}\n\n{KEY}\n".encode())
    return Markdown(f"{as_markdown(sets)}\n{KEY}")


def paper_files(table: pd.DataFrame, number: int, setup: str, warm_start: bool) -> dict[str, bytes]:
    sets = by_set(table, warm_start)
    caption = f"Table {number}: {TITLES[number]}. {setup} {KEY}".replace("?.", "?")
    return {
        f"table{number}-paper.csv": csv_bytes(table),
        f"table{number}-paper.md": f"{exports.escaped(caption)}\n\n{as_markdown(sets)}".encode(),
        f"table{number}-paper.tex": b"\n".join(
            exports.booktabs(lines, f"{title}. {caption}") for title, lines in sets.items()
        ),
    }
