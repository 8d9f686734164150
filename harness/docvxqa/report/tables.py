"""The three tables as the report shows them, each with a sentence that says what to see."""

from pathlib import Path
from typing import Any

import pandas as pd
from docvxqa.analysis import ARM, SELECTION, score_of, summarise
from docvxqa.analysis.differences import metric_name
from docvxqa.analysis.paper import read_paper_values
from docvxqa.analysis.paper_tables import paper_table
from docvxqa.core import variant
from docvxqa.core.recipe import OBJECTIVES
from docvxqa.core.settings import EvaluateSettings
from docvxqa.report import exports
from docvxqa.report.names import JUDGES, in_a_sentence, method_name, set_name, setting_name
from docvxqa.report.paper_tables import paper_files
from docvxqa.show import readable
from docvxqa.store.rows import read_rows, under_name
from docvxqa.study.plan import read_manifest, stored_settings

RECALLS = ("answer_recall", "context_recall")
KEPT = {
    "table1": "Each method at the same area, answered by the base model, with 95% intervals.",
    "table2": "Each objective's mask, cut at 0.5 and answered by its own model, with 95% intervals.",
    "table5": "DocVXQA with more and more boxes, answered by the trained model, with 95% intervals.",
}


def headline(rows: pd.DataFrame, stage: str, choose: EvaluateSettings) -> pd.DataFrame:
    """Whole pages, the headline threshold and k, and the middle area. In Table 2, the cut at 0.5."""
    if stage == "table2":
        return rows[rows.cut.notna()]
    if stage == "table5":
        return rows[rows.method == "docvxqa"]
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
    numbers = readable(table, *more).drop(columns=ARM).rename(columns={"n": "questions"})
    numbers = numbers.rename(columns=lambda name: name[0].upper() + name[1:])
    return pd.DataFrame(names, table.index).join(numbers.loc[:, (numbers != "").any()])


def what_to_see(stage: str, lines: pd.DataFrame) -> str:
    """From one data set's means: in Table 1 those at the middle area, and in Table 2 those at the cut."""
    if stage == "table2":
        arms = lines[lines.method.isin(OBJECTIVES)].itertuples()
        return "; ".join(
            f"{m.method} keeps {m.pixel_ratio:.1%} of the page, with accuracy {m.accuracy:.2f}" for m in arms
        )
    score = score_of(lines)
    if stage == "table5":
        first, last = lines.sort_values("k").iloc[[0, -1]].itertuples()
        return (
            f"from k = {first.k:g} to {last.k:g}, {metric_name(score)} goes from {getattr(first, score):.2f} to "
            f"{getattr(last, score):.2f}, and the share kept from {first.pixel_ratio:.1%} to {last.pixel_ratio:.1%}"
        )
    scores = lines.set_index("method")[score]
    best = scores.drop(["docvxqa", "random"]).idxmax()
    return (
        f"from {lines.area.iloc[0] * 100:g}% of the page, {method_name('docvxqa')} scores {scores['docvxqa']:.2f} in "
        f"{metric_name(score)} and random patches {scores['random']:.2f}. Its best rival scores {scores[best]:.2f}: "
        f"{in_a_sentence(str(best))}"
    )


def section(folder: Path, stage: str, choose: EvaluateSettings) -> list[dict[str, Any]]:
    """For each data set: its sentence, its headline rows and the others."""
    sets, more = [], RECALLS if stage == "table2" else ()
    for name, of_set in means_of(folder, stage).groupby("dataset", sort=False):
        first = headline(of_set, stage, choose)
        first = (
            first.sort_values(["area", score_of(of_set)], ascending=False, na_position="first")
            if stage == "table1"
            else first
        )
        said = what_to_see(stage, first[first.area.notna()] if stage == "table1" else first)
        rest = of_set.drop(first.index)
        tables = {"headline": plain(first, *more), "rest": plain(rest, *more) if len(rest) else None}
        sets.append({"name": set_name(str(name)), "sentence": said, **tables})
    return sets


def stage_beside_paper(folder: Path, root: Path, stage: str) -> pd.DataFrame:
    return paper_table(read_rows(folder / stage / "rows.parquet"), read_paper_values(root), int(stage[-1]))


def short_table(folder: Path, stage: str, choose: EvaluateSettings) -> pd.DataFrame:
    """The headline rows under readable names, with only the deciding score's interval, so that it fits a page."""
    means = means_of(folder, stage)
    lines = headline(means, stage, choose)
    lines = lines[lines.k.isna()] if stage == "table1" else lines
    more = RECALLS if stage == "table2" else ()
    sets = {set_name(str(name)): plain(of_set, *more) for name, of_set in lines.groupby("dataset", sort=False)}
    table = pd.concat(sets, names=["Data", ""]).reset_index(0)
    score = metric_name(score_of(means))
    table = table.drop(columns=list({"Accuracy", "ANLS", "Answered by"} - {score})).fillna("")
    return table.drop(columns=[name for name in ("Data", "Method", "Kept", "Questions") if table[name].nunique() == 1])


def exported(folder: Path, root: Path, stage: str, setup: str) -> dict[str, bytes]:
    """By their files' names: the table as the paper has it, all of ours under its ids, and a short one for a paper."""
    whole = readable(under_name(means_of(folder, stage), variant.current), *(RECALLS if stage == "table2" else ()))
    caption = f"Table {stage[-1]}, with the rows that go beyond the paper. {setup}"
    short = short_table(folder, stage, stored_settings(read_manifest(folder / stage) or {}).evaluate)
    return paper_files(stage_beside_paper(folder, root, stage), int(stage[-1]), setup) | {
        f"{stage}.md": exports.markdown(whole, caption),
        f"{stage}.tex": exports.latex(whole, caption),
        f"{stage}-short.tex": exports.booktabs(short, f"{variant.named(KEPT[stage])} {setup}"),
    }
