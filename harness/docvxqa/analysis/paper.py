"""The paper's values, from params/paper_values.csv, which a reader with the PDF may complete in a spreadsheet."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd
from docvxqa.analysis.fields import field_of, score_of
from docvxqa.core.columns import METRICS
from docvxqa.core.errors import StudyError
from docvxqa.core.recipe import OBJECTIVES
from docvxqa.core.settings import BASELINES
from docvxqa.store.tables import read_table

Lookup = Callable[..., float]
COLUMNS = ["table", "dataset", "method", "setting", "metric", "value", "provenance"]
ROWS = {"1": ["unmasked-base", "unmasked-trained", *BASELINES, "docvxqa"], "2": list(OBJECTIVES), "5": ["docvxqa"]}
METHODS = (*ROWS["1"], *ROWS["2"], "all")
ALLOWED = {
    "table": ("1", "2", "3", "4", "5", "text"),
    "dataset": ("DocVQA", "PFL-DocVQA", "human study", "all"),
    "method": METHODS,
    "provenance": ("quoted", "derived", "pdf"),
}
MARKS = {"quoted": "", "derived": "†", "pdf": "‡"}
CHANGES = (
    "accuracy_minus_pix2struct", "anls_minus_pix2struct", "accuracy_change", "anls_change", "pixel_ratio_change",
    "pixel_ratio_relative_change",
)  # fmt: skip
NUMBER = r"(\d*[.,]?\d+)"
SOURCE_NOTE = (
    "The paper's values come from a secondary summary of it, not from the PDF. "
    "A ? marks one that is unknown, and a † one that is derived from quoted ones."
)
PDF_NOTE = (
    "A ‡ marks a value from the paper's PDF. The others come from a secondary summary of it, where a † marks one that "
    "is derived from quoted ones. A ? marks one that is unknown."
)


def one_of(allowed: Sequence[str], column: str, given: str) -> str:
    """Whatever its case, and with spaces for hyphens or underscores."""
    spellings = {re.sub(r"[\s_-]", "", name.lower()): name for name in allowed}
    typed = re.sub(r"[\s_-]", "", given.lower())
    if typed not in spellings:
        raise ValueError(f"{column} is {given!r}; use one of {', '.join(allowed)}")
    return spellings[typed]


def parse_setting(table: str, method: str, given: str) -> str:
    """Of a cell of Table 1, 2 or 5."""
    if table == "2":
        return one_of([method], "setting", given or method)
    if method.startswith("unmasked-"):
        return one_of(["unmasked"], "setting", given or "unmasked")
    name, pattern = (
        ("k", r"(?:k ?=? ?)?(\d+)(?: box(?:es)?)?") if table == "5" else ("threshold", rf"(?:threshold ?=? ?)?{NUMBER}")
    )
    found = re.fullmatch(pattern, given, re.IGNORECASE)
    number = float(found[1].replace(",", ".")) if found else 0
    if not 0 < number < (math.inf if table == "5" else 1):
        raise ValueError(f"setting is {given!r}; write it as {'k=5' if table == '5' else 'threshold=0.7'}")
    return f"{name}={number:g}"


def parse_line(cells: dict[str, str]) -> dict[str, str | float]:
    line = {column: one_of(allowed, column, cells.get(column, "")) for column, allowed in ALLOWED.items()}
    number = cells["value"].replace("−", "-").replace(",", ".")
    if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", number, re.IGNORECASE):
        raise ValueError(f"value is {cells['value']!r}; write a plain number such as 0.54")
    setting, metric = " ".join(cells["setting"].split()), cells["metric"].lower()
    if line["table"] in ROWS and metric not in CHANGES:
        metric = one_of(METRICS, "metric", cells["metric"])
        one_of(ROWS[line["table"]], "method", line["method"])
        one_of(ALLOWED["dataset"][:2], "dataset", line["dataset"])
        setting = parse_setting(line["table"], line["method"], setting)
        if not 0 <= float(number) <= 1:
            raise ValueError(f"{metric} is {number}; write it as a share from 0 to 1")
    return {**line, "setting": setting, "metric": metric, "value": float(number)}


def read_paper_file(path: Path) -> pd.DataFrame:
    """A value from the PDF replaces one from the summary."""
    lines: dict[tuple, dict[str, str | float]] = {}
    for place, cells in read_table(path, COLUMNS):
        if not cells["value"]:
            continue  # a cell that is still unknown
        try:
            line = parse_line(cells)
        except ValueError as error:
            raise StudyError(f"{place}: {error}.") from error
        name = (*(line[column] for column in COLUMNS[:5]), line["provenance"] == "pdf")
        if lines.setdefault(name, line)["value"] != line["value"]:
            raise StudyError(f"{place}: this cell already has another value. Keep one.")
    by_cell = {name[:-1]: lines[name] for name in sorted(lines, key=lambda name: name[-1])}
    return pd.DataFrame(by_cell.values(), columns=COLUMNS)


def read_paper_values(root: Path) -> pd.DataFrame:
    return read_paper_file(root / "params" / "paper_values.csv")


def cells_beside(paper: pd.DataFrame, table: str, rows: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """The paper's data set that stands beside these rows in one of its tables, and its known cells there."""
    known = paper[paper.table == table]
    names = {name if name in set(known.dataset) else "DocVQA" for name in field_of(rows, "paper_dataset")}
    name = names.pop() if len(names) == 1 else ""  # no one set of the paper's stands beside a mixed pool
    return name, known[known.dataset == name]


def paper_effect(paper: pd.DataFrame, effect: Callable[[Lookup], float], rows: pd.DataFrame) -> float | None:
    """`effect` looks cells up by table, method, setting and metric, or else by the score."""

    def value(table: str, method: str, setting: str, metric: str = score_of(rows)) -> float:
        return (
            cells_beside(paper, table, rows)[1]
            .set_index(["method", "setting", "metric"])
            .value.to_dict()[method, setting, metric]
        )

    try:
        return round(effect(value), 10)
    except (KeyError, ZeroDivisionError):
        return None
