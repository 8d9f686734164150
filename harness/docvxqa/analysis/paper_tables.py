"""Tables 1, 2 and 5 as the paper has them: its rows in its order, with its values beside ours."""

import re
from typing import Any

import pandas as pd
from docvxqa.analysis.summary import summarise
from docvxqa.core.columns import ARM, METRICS
from docvxqa.core.recipe import OBJECTIVES
from docvxqa.core.settings import BASELINES

METHODS = {1: ["unmasked-base", "unmasked-trained", *BASELINES, "docvxqa"], 2: list(OBJECTIVES), 5: ["docvxqa"]}
PAPERS = [f"paper_{metric}" for metric in METRICS]
MORE = ["accuracy_low", "accuracy_high", "anls_low", "anls_high", "no_answer", "n", "seeds", "threshold", "cut", "k"]
COLUMNS = [*ARM, *METRICS, *PAPERS, "paper_dataset", "paper_derived", *MORE]
BOXES = 3  # in the paper's Table 1


def counterpart(dataset: str, known: pd.DataFrame) -> str:
    """The paper's data set that one of ours stands beside, in a table of which these cells are known."""
    is_invoices = dataset in ("pfl", "cord") or re.search("invoice|receipt", dataset, re.IGNORECASE)
    return "PFL-DocVQA" if is_invoices and (known.dataset == "PFL-DocVQA").any() else "DocVQA"


def paper_setting(number: int, line: Any) -> str:
    """The paper's name for one of our lines. It states no threshold for Tables 2 and 5."""
    if number == 2:
        return line.method
    if number == 5:
        return f"k={line.k:g}"
    return line.setting.removesuffix(f" k={BOXES}")


def papers_lines(rows: pd.DataFrame, number: int) -> pd.DataFrame:
    """The means of those of a stage's rows that follow the paper's protocol, in the paper's order."""
    rows = rows[rows.method.isin(METHODS[number]) & rows.area.isna()]
    if number == 1:
        rows = rows[rows.cut.isna() & (rows.k.notna() | (rows.method != "docvxqa"))]
    table = summarise(rows)
    places = {"dataset": list(rows.dataset.unique()).index, "method": METHODS[number].index}
    order = table.assign(**{name: table[name].map(place) for name, place in places.items()})
    return table.loc[order.sort_values(["dataset", "method", "threshold", "k"]).index]


def paper_table(rows: pd.DataFrame, paper: pd.DataFrame, number: int) -> pd.DataFrame:
    """`paper_derived` names the metrics whose value in the paper is derived. An unknown one is empty."""
    table = papers_lines(rows, number)
    known = paper[paper.table == str(number)]
    cells = {(cell.dataset, cell.method, cell.setting, cell.metric): cell for cell in known.itertuples()}
    lines = []
    for line in table.itertuples():
        arm = counterpart(line.dataset, known), line.method, paper_setting(number, line)
        found = {metric: cells[*arm, metric] for metric in METRICS if (*arm, metric) in cells}
        derived = " ".join(metric for metric, cell in found.items() if cell.provenance == "derived")
        values = {f"paper_{metric}": cell.value for metric, cell in found.items()}
        lines.append({"paper_dataset": arm[0], "paper_derived": derived, **values})
    return table.join(pd.DataFrame(lines, table.index)).reindex(columns=COLUMNS).reset_index(drop=True)
