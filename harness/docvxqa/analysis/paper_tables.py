"""Tables 1, 2 and 5 as the paper has them: its rows in its order, with its values beside ours."""

from typing import Any

import pandas as pd
from docvxqa.analysis.fields import with_authors_boxes
from docvxqa.analysis.paper import ROWS, cells_beside
from docvxqa.analysis.summary import summarise
from docvxqa.core.columns import ARM, METRICS

PAPERS = [f"paper_{metric}" for metric in METRICS]
MORE = ["accuracy_low", "accuracy_high", "anls_low", "anls_high", "no_answer", "n", "seeds", "threshold", "cut", "k"]
COLUMNS = [*ARM, *METRICS, *PAPERS, "paper_dataset", "paper_derived", "paper_pdf", *MORE]
BOXES = 3  # in the paper's Table 1


def paper_setting(number: int, line: Any) -> str:
    """The paper's name for one of our lines. It states no threshold for Tables 2 and 5."""
    if number == 2:
        return line.method
    if number == 5:
        return f"k={line.k:g}"
    return line.setting.removesuffix(f" k={BOXES}")


def papers_lines(rows: pd.DataFrame, number: int) -> pd.DataFrame:
    """The means of those of a stage's rows that follow the paper's protocol, in the paper's order."""
    others = rows[rows.method.isin(ROWS[str(number)]) & (rows.method != "docvxqa") & rows.area.isna()]
    rows = others if number == 2 else pd.concat([others[others.cut.isna()], with_authors_boxes(rows)])
    table = summarise(rows)
    places = {"dataset": list(rows.dataset.unique()).index, "method": ROWS[str(number)].index}
    order = table.assign(**{name: table[name].map(place) for name, place in places.items()})
    return table.loc[order.sort_values(["dataset", "method", "threshold", "k"]).index]


def paper_table(rows: pd.DataFrame, paper: pd.DataFrame, number: int) -> pd.DataFrame:
    """`paper_derived` and `paper_pdf` name the metrics whose values have that provenance. An unknown one is empty."""
    table, lines = papers_lines(rows, number), []
    for line in table.itertuples():
        beside, cells = cells_beside(paper, str(number), table.loc[[line.Index]])
        cells = cells[(cells.method == line.method) & (cells.setting == paper_setting(number, line))]
        cells = cells[cells.metric.isin(METRICS)]
        marked = {f"paper_{kind}": " ".join(cells.metric[cells.provenance == kind]) for kind in ("derived", "pdf")}
        lines.append(
            {"paper_dataset": beside, **marked, **dict(zip("paper_" + cells.metric, cells.value, strict=True))}
        )
    ours = table.drop(columns="paper_dataset", errors="ignore")
    return ours.join(pd.DataFrame(lines, table.index)).reindex(columns=COLUMNS).reset_index(drop=True)


def cells_without_rows(table: pd.DataFrame, paper: pd.DataFrame, number: int) -> list[str]:
    """For each of the paper's cells that we have no line for, the setting that would add one."""
    measured = {(line.method, paper_setting(number, line)) for line in table.itertuples()}
    known = paper[(paper.table == str(number)) & paper.dataset.isin(table.paper_dataset) & paper.metric.isin(METRICS)]
    told = []
    for method, setting in dict.fromkeys(zip(known.method, known.setting, strict=True)):
        if "=" in setting and (method, setting) not in measured and method in set(table.method):
            name = "ks" if number == 5 else "thresholds" if method == "docvxqa" else "baseline_thresholds"
            told.append(
                f"The paper has {method} at {setting}. Add {setting.split('=')[1]} to evaluate.{name} for ours."
            )
    return told
