"""The paper's values, from params/paper_values.csv, which a reader with the PDF may complete in a spreadsheet."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from docvxqa.core.columns import METRICS
from docvxqa.core.errors import StudyError
from docvxqa.core.recipe import OBJECTIVES
from docvxqa.core.settings import BASELINES
from docvxqa.store.tables import read_table

Lookup = Callable[..., float]
COLUMNS = ["table", "dataset", "method", "setting", "metric", "value", "provenance"]
METHODS = ("unmasked-base", "unmasked-trained", "docvxqa", *BASELINES, *OBJECTIVES, "all")
ALLOWED = {
    "table": ("1", "2", "3", "4", "5", "text"),
    "dataset": ("DocVQA", "PFL-DocVQA", "human study", "all"),
    "method": METHODS,
    "provenance": ("quoted", "derived"),
}
SOURCE_NOTE = (
    "The paper's values come from a secondary summary of it, not from the PDF. "
    "A ? marks one that is unknown, and a † one that is derived from quoted ones."
)


def parse_line(cells: dict[str, str]) -> dict[str, str | float]:
    line: dict[str, str | float] = {}
    for column, allowed in ALLOWED.items():
        spellings = {name.lower(): name for name in allowed}
        if (given := " ".join(cells.get(column, "").lower().split())) not in spellings:
            raise ValueError(f"{column} is {given!r}; use one of {', '.join(allowed)}")
        line[column] = spellings[given]
    number, metric = cells["value"].replace("−", "-").replace(",", "."), cells["metric"].lower()
    if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", number, re.IGNORECASE):
        raise ValueError(f"value is {cells['value']!r}; write a plain number such as 0.54")
    if metric in METRICS and not 0 <= float(number) <= 1:
        raise ValueError(f"{metric} is {number}; write it as a share from 0 to 1")
    setting = " ".join(cells["setting"].split())
    if found := re.fullmatch(r"(threshold|k) ?= ?(\d*[.,]?\d+)", setting, re.IGNORECASE):
        setting = f"{found[1].lower()}={float(found[2].replace(',', '.')):g}"
    return line | {"setting": setting, "metric": metric, "value": float(number)}


def read_paper_file(path: Path) -> pd.DataFrame:
    lines: dict[tuple, dict[str, str | float]] = {}
    for place, cells in read_table(path, COLUMNS):
        if not cells["value"]:
            continue  # a cell that is still unknown
        try:
            line = parse_line(cells)
        except ValueError as error:
            raise StudyError(f"{place}: {error}.") from error
        if lines.setdefault(tuple(line[column] for column in COLUMNS[:5]), line)["value"] != line["value"]:
            raise StudyError(f"{place}: this cell already has another value. Keep one.")
    return pd.DataFrame(lines.values(), columns=COLUMNS)


def read_paper_values(root: Path) -> pd.DataFrame:
    return read_paper_file(root / "params" / "paper_values.csv")


def paper_effect(paper: pd.DataFrame, effect: Callable[[Lookup], float], score: str = "anls") -> float | None:
    """From its DocVQA values, which `effect` looks up by table, method, setting and metric, or else by the score."""
    values = paper[paper.dataset == "DocVQA"].set_index(["table", "method", "setting", "metric"]).value.to_dict()
    try:
        return round(effect(lambda table, method, setting, metric=score: values[table, method, setting, metric]), 10)
    except KeyError:
        return None
