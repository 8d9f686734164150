"""The three tables as the report shows them, each with a sentence that says what to see."""

from pathlib import Path
from typing import Any

import pandas as pd
from docvxqa.analysis import ARM, METRICS, SELECTION, summarise
from docvxqa.analysis.differences import metric_name
from docvxqa.analysis.paper import beside_paper, read_paper_values
from docvxqa.core.settings import EvaluateSettings
from docvxqa.data.generated import GENERATED
from docvxqa.show import readable
from docvxqa.store.rows import read_rows

from report.names import JUDGES, method_name, setting_name

RECALLS = ("answer_recall", "context_recall")


def headline(rows: pd.DataFrame, stage: str, choose: EvaluateSettings) -> pd.DataFrame:
    """Whole pages, the headline threshold and k, and the middle area. In Table 2, the cut at 0.5."""
    if stage == "table2":
        return rows[rows.cut.notna()]
    boxed = (rows.threshold == choose.threshold) & (rows.k == choose.k)
    return rows[rows[SELECTION].isna().all(axis=1) | boxed | (rows.area == choose.middle_area)]


def means_of(folder: Path, stage: str) -> pd.DataFrame:
    return summarise(read_rows(folder / stage / "rows.parquet"))


def plain(table: pd.DataFrame, *more: str) -> pd.DataFrame:
    """For one data set."""
    names = {
        "Method": table.method.map(method_name),
        "Kept": [setting_name(line) for line in table.itertuples()],
        "Answered by": table.judge.map(JUDGES),
    }
    numbers = readable(table, *more).drop(columns=[*ARM, "n"]).rename(columns=lambda name: name[0].upper() + name[1:])
    return pd.DataFrame(names, table.index).join(numbers.loc[:, (numbers != "").any()])


def what_to_see(stage: str, lines: pd.DataFrame) -> str:
    """From one data set's means: in Table 1 those at the middle area, and in Table 2 those at the cut."""
    if stage == "table2":
        kept = [f"{m.method} keeps {m.pixel_ratio:.1%} of the page" for m in lines.itertuples()]
        return "; ".join(f"{text}, with accuracy {score:.2f}" for text, score in zip(kept, lines.accuracy, strict=True))
    if stage == "table5":
        first, last = lines.sort_values("k").iloc[[0, -1]].itertuples()
        return (
            f"from k = {first.k:g} to {last.k:g}, ANLS goes from {first.anls:.2f} to {last.anls:.2f}, and the share "
            f"kept from {first.pixel_ratio:.1%} to {last.pixel_ratio:.1%}"
        )
    scores = lines.set_index("method").anls
    best = scores.drop(["docvxqa", "random"]).idxmax()
    return (
        f"from {lines.area.iloc[0] * 100:g}% of the page, DocVXQA scores {scores['docvxqa']:.2f} ANLS and random "
        f"patches {scores['random']:.2f}. {method_name(best)} is the best rival, with {scores[best]:.2f}"
    )


def section(folder: Path, stage: str, choose: EvaluateSettings) -> list[dict[str, Any]]:
    """For each data set: its sentence, its headline rows and the others."""
    sets, more = [], RECALLS if stage == "table2" else ()
    for name, own in means_of(folder, stage).groupby("dataset", sort=False):
        first = own if stage == "table5" else headline(own, stage, choose)
        first = (
            first.sort_values(["area", "anls"], ascending=False, na_position="first") if stage == "table1" else first
        )
        said = what_to_see(stage, first[first.area.notna()] if stage == "table1" else first)
        rest = own.drop(first.index)
        tables = {"headline": plain(first, *more), "rest": plain(rest, *more) if len(rest) else None}
        sets.append({"name": name, "generated": name in GENERATED, "n": own.n.max(), "sentence": said, **tables})
    return sets


def papers_table(paper: pd.DataFrame, stage: str) -> dict[str, pd.DataFrame]:
    """By the paper's own data sets."""
    known = paper[(paper.table == stage[-1]) & paper.metric.isin(METRICS)]
    known = known.assign(
        Method=known.method.map(method_name).replace(method_name("prior"), "ColPali's map (sees the gold answer)"),
        Setting=known.setting.str.replace("=", " = "),
        text=known.value.map("{:.2f}".format) + known.provenance.map({"derived": "†", "quoted": ""}),
    )
    return {
        str(name): own.set_index(["Method", "Setting", "metric"])
        .text.unstack(sort=False)
        .rename(columns=metric_name)
        .fillna("")
        .reset_index()
        for name, own in known.groupby("dataset", sort=False)
    }


def effects_sentence(effects: pd.DataFrame) -> str:
    measured = effects[(effects.metric == "ANLS") & effects.difference.notna()]
    detected = measured[measured.detected != "no"]
    largest = "".join(f" The largest is {m.comparison}, by {m.difference:+.2f}." for m in detected.head(1).itertuples())
    return f"A change in ANLS is detected for {len(detected)} of the {len(measured)} measured arms.{largest}"


def exported(folder: Path, root: Path, stage: str) -> pd.DataFrame:
    """The whole table under its ids, for other programs."""
    table = beside_paper(means_of(folder, stage), read_paper_values(root), int(stage[-1]))
    return readable(table, *RECALLS * (stage == "table2"))
