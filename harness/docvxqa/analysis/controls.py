"""The eight controls. Each shows the set-up an effect that is known to be there, and says whether it is seen.

A control passes when its estimate is on the right side of its bound, and fails when its whole 95% interval lies beyond
it. One that does neither has not been measured. On real pages, a judge's bounds are shares of its score on whole pages.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from docvxqa.analysis import MARGIN, compare, estimate, score_of
from docvxqa.analysis.claims import CONTROL_COLUMNS, ClaimContext
from docvxqa.analysis.statistics import Estimate, compare_ratio
from docvxqa.core.data_sets import GENERATED

PART_COLUMNS = ["id", "dataset", "objective", "part", "value", "low", "high", "relation", "bound", "passed"]
WITH_EVIDENCE = ("evidence", "evidence+values", "evidence+labels", "evidence+random")


@dataclass(frozen=True)
class Part:
    """One measurement. A control passes on a data set if all its parts do."""

    id: str
    part: str
    found: Estimate
    relation: Literal["≥", "≤", "within ±"]
    bound: float  # NaN for a value that is only reported
    offset: float = 0.0  # added to an estimate that was measured from the bound
    objective: str = ""

    def line(self) -> dict[str, object]:
        value, low, high = self.offset + np.array([self.found.value, *self.found.interval()])
        if self.id.startswith("judge"):  # a score, whose paired interval was moved by the offset
            low, high = np.clip([low, high], 0, 1)
        least, most = {"≥": (self.bound, np.inf), "≤": (-np.inf, self.bound), "within ±": (-self.bound, self.bound)}[
            self.relation
        ]
        passed = None
        if not np.isnan(self.bound) and least - 1e-9 <= value <= most + 1e-9:
            passed = True
        elif high < least or low > most:
            passed = False
        return vars(self) | {"value": value, "low": low, "high": high, "passed": passed}


def judge_parts(rows: pd.DataFrame) -> Iterator[Part]:
    views = dict(list(rows.groupby("view")))
    generated = rows.dataset.iloc[0] in GENERATED
    metric = "accuracy" if generated else score_of(rows)

    def part(name: str, view: str, relation: Literal["≥", "≤"], share: float) -> Iterator[Part]:
        if view in views and generated:
            yield Part(name, view, estimate(views[view], metric), relation, share)
        elif view in views:  # paired, since a hard question is hard in every view
            whole = views["whole"][views["whole"].question_id.isin(views[view].question_id)]
            scaled = whole.assign(**{metric: share * whole[metric]})
            bound = scaled[metric].mean()
            yield Part(name, view, compare(views[view], scaled, metric), relation, bound, bound)

    yield Part("judge-evidence", "whole", estimate(views["whole"], metric), "≥", 0.9 if generated else 0.1)
    for view in WITH_EVIDENCE:
        yield from part("judge-evidence", view, "≥", 0.9)
    yield from part("judge-context", "values", "≤", 0.6)
    # A real reader can guess some answers, and ANLS gives part marks.
    yield from part("judge-removed", "removed", "≤", 0.05 if generated else 0.2)
    if "strict" in rows and rows.strict.eq(True).any():
        yield from part("judge-giveaway", "answer", "≤", 0.5)
    elif "answer" in views:
        yield Part("judge-giveaway", "answer", estimate(views["answer"], metric), "≤", np.nan)


def teacher_parts(rows: pd.DataFrame) -> Iterator[Part]:
    if rows.labels_touched.notna().any():
        yield Part("teacher", "labels touched", estimate(rows, "labels_touched"), "≥", 0.9)
    if len(both := rows.dropna(subset=["on_labels", "on_rivals"])):
        labels, rivals = (both.assign(prior=both[name].clip(lower=1e-6)) for name in ("on_labels", "on_rivals"))
        yield Part("teacher", "labels ÷ rivals", compare_ratio(labels, rivals, "prior"), "≥", 2, offset=1)


def learnable_parts(rows: pd.DataFrame) -> Iterator[Part]:
    if rows.context_recall.notna().any():
        yield Part("learnable", "context recall", estimate(rows, "context_recall"), "≥", 0.8)


def converged_parts(rows: pd.DataFrame) -> Iterator[Part]:
    """For each objective, how far the second half of training moved the scores that decide its claims.

    Where the paper's boxes decide, the change at equal area is only reported.
    """
    views = np.select([rows.cut.notna(), rows.area.notna()], ["at the cut", "at equal area"], "with the paper's boxes")
    by_boxes = set(rows.objective[views == "with the paper's boxes"])
    for (objective, view), scores in rows.groupby(["objective", views], sort=False):
        metric = "accuracy" if objective in ("S", "S+M") else score_of(rows)
        change = compare(scores[scores.view == "end"], scores[scores.view == "halfway"], metric)
        bound = np.nan if objective in by_boxes and view == "at equal area" else MARGIN
        yield Part("converged", f"change in {metric} {view}", change, "within ±", bound, objective=objective)


def sensitive_parts(rows: pd.DataFrame) -> Iterator[Part]:
    change = compare(rows[rows.view == "damaged"], rows[rows.view == "intact"], score_of(rows))
    yield Part("sensitive", f"change in {score_of(rows)}", change, "≤", -MARGIN)


PARTS = {
    "judge": judge_parts,
    "teacher": teacher_parts,
    "learnable": learnable_parts,
    "converged": converged_parts,
    "sensitive": sensitive_parts,
}


def parts_table(rows: pd.DataFrame) -> pd.DataFrame:
    """From rows whose column `control` names one of `PARTS`. What has nothing to measure gets no line."""
    lines = [
        part.line() | {"dataset": name}
        for name, of_set in rows.groupby("dataset", sort=False)
        for control, parts_of in PARTS.items()
        if (of_set.control == control).any()
        for part in parts_of(of_set[of_set.control == control])
    ]
    return pd.DataFrame(lines, columns=PART_COLUMNS).astype({"passed": "boolean"})


def controls_table(parts: pd.DataFrame) -> pd.DataFrame:
    """One line for each control, data set and objective: that of its weakest part."""
    value = parts.value.where(parts.relation != "within ±", parts.value.abs())
    room = (value - parts.bound) * parts.relation.eq("≥").map({True: 1, False: -1}) / parts.bound.abs()
    standing = parts.passed.astype(float).fillna(0.5)  # one that is not measured comes between failed and passed
    standing[parts.bound.isna()] = 2  # one that is only reported stands for its control only if it is alone
    ranked = parts.assign(standing=standing, room=room).sort_values(["standing", "room"], kind="stable")
    return ranked.drop_duplicates(["id", "dataset", "objective"]).sort_index()[CONTROL_COLUMNS]


def with_controls(context: ClaimContext, rows: pd.DataFrame) -> ClaimContext:
    """Where an arm has measured a control for itself, that replaces the profile's."""
    if rows.empty:
        return context
    measured = controls_table(parts_table(rows))
    both = pd.concat([context.controls, measured]) if len(context.controls) else measured
    return replace(context, controls=both.drop_duplicates(["id", "dataset", "objective"], keep="last"))


def room_table(rows: pd.DataFrame, areas: Sequence[float]) -> pd.DataFrame:
    """An area decides if it can hold the evidence of most pages, and the best method is clearly below the whole page.

    The rule looks at the best score, and not at whose it is. If no area has room, the smallest that holds the evidence
    is taken. Without validation rows, all are.
    """
    score, is_evidence = score_of(rows), rows.method == "evidence"
    whole = rows[rows.method == "unmasked-base"][score].mean()
    means = rows[~is_evidence].groupby(["area", "method"])[score].mean()
    best = means.groupby("area").max().reindex(areas).astype(float)
    recalls = rows[is_evidence].reindex(columns=["answer_recall", "context_recall"]).fillna(1)
    holds = recalls.gt(0.999).all(axis=1).groupby(rows[is_evidence].area).mean().reindex(areas).astype(float)
    is_large_enough = ~(holds <= 0.5)
    has_room = is_large_enough & ~(best > whole - MARGIN)
    fallback = is_large_enough.idxmax() if is_large_enough.any() else areas[-1]
    deciding = has_room if has_room.any() else best.index == fallback
    columns = {f"best_{score}": best, "deciding": deciding, "whole_page": whole, "holds_evidence": holds}
    return pd.DataFrame(columns | {"has_room": has_room}).reset_index(names="area")
