"""The paper's three tables as text: for a notebook, the terminal, the report's page and its files."""

from typing import Any

import pandas as pd
from docvxqa.analysis import METRICS, SOURCE_NOTE, metric_name
from docvxqa.analysis.paper import MARKS, PDF_NOTE
from docvxqa.analysis.paper_tables import cells_without_rows, paper_table
from docvxqa.core import variant
from docvxqa.core.errors import NotMeasured
from docvxqa.core.variant import named
from docvxqa.report import exports
from docvxqa.report.names import method_name, set_name, setting_name
from docvxqa.store.rows import csv_bytes, under_name
from docvxqa.study.writing import StageFolder
from IPython.display import Markdown

TITLES = {1: "DocVXQA against other explainers", 2: "What each term of the objective does", 5: "How many boxes?"}


def key_of(table: pd.DataFrame) -> str:
    source = PDF_NOTE if table.paper_pdf.fillna("").ne("").any() else SOURCE_NOTE
    return f"Each cell has our value, and in brackets the paper's. {source}"


def cell(line: Any, metric: str) -> str:
    theirs = getattr(line, f"paper_{metric}")
    text = "?" if pd.isna(theirs) else f"{theirs:.2f}"
    marks = [MARKS[kind] for kind in ("derived", "pdf") if metric in getattr(line, f"paper_{kind}").split()]
    return f"{getattr(line, metric):.2f} ({text}{''.join(marks)})"


def heading(lines: pd.DataFrame) -> str:
    name, beside = lines.dataset.iloc[0], lines.paper_dataset.iloc[0]
    return f"On {set_name(name)} (n = {lines.n.max()}), beside the paper's {beside}"


def by_set(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A `paper_table` for each data set, under its heading. Empty answers get a column if there are any."""
    shown = {}
    for _, of_set in table.groupby("dataset", sort=False):
        lines = list(of_set.itertuples())
        columns = {"Method": [method_name(line.method) for line in lines], "Kept": map(setting_name, lines)}
        columns |= {metric_name(metric): [cell(line, metric) for line in lines] for metric in METRICS}
        if of_set.no_answer.gt(0).any():
            columns["No answer"] = of_set.no_answer.map("{:.2f}".format)
        shown[heading(of_set)] = pd.DataFrame({name: list(cells) for name, cells in columns.items()})
    return shown


def as_markdown(sets: dict[str, pd.DataFrame]) -> str:
    return "\n".join(exports.markdown(lines, f"{title}:").decode() for title, lines in sets.items())


def as_plain_text(sets: dict[str, pd.DataFrame], number: int) -> str:
    tables = [f"{title}:\n{exports.plain_text(lines)}" for title, lines in sets.items()]
    return "\n\n".join([named(f"Table {number}: {TITLES[number]}"), *tables])


def show_paper_table(study: StageFolder, rows: pd.DataFrame, number: int) -> Markdown:
    """`make` prints it too."""
    table = paper_table(rows, study.paper, number)
    if table.empty:
        raise NotMeasured(f"This run has no rows for Table {number} with the authors' rule for boxes.")
    sets, key = by_set(table), " ".join([key_of(table), *cells_without_rows(table, study.paper, number)])
    study.tell(f"{as_plain_text(sets, number)}\n\n{key}")
    return Markdown(f"{as_markdown(sets)}\n{key}")


def paper_files(table: pd.DataFrame, number: int, setup: str) -> dict[str, bytes]:
    sets = by_set(table)
    caption = f"Table {number}: {named(TITLES[number])}. {setup} {key_of(table)}".replace("?.", "?")
    return {
        f"table{number}-paper.csv": csv_bytes(under_name(table, variant.current)),
        f"table{number}-paper.md": f"{exports.escaped(caption)}\n\n{as_markdown(sets)}".encode(),
        f"table{number}-paper.tex": b"\n".join(
            exports.booktabs(lines, f"{title}. {caption}") for title, lines in sets.items()
        ),
    }
