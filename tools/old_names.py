"""What format version 1's notebooks call, where today's function is gone or takes other arguments."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from docvxqa.analysis.verdicts import Finding
from docvxqa.core.example import Example
from docvxqa.core.recipe import Recipe
from docvxqa.core.settings import BASELINES  # noqa: F401 (passed on)
from docvxqa.experiment import explainers
from docvxqa.experiment.runs import Run
from docvxqa.method import postprocess
from docvxqa.recipes import selecting
from docvxqa.study.plan import Plan
from docvxqa.study.stages import FIDELITY

from report.page import report_page
from report.verdicts import QUESTIONS, Record, in_order
from teaching import classroom
from tools.stated_claims import stated_claims, stated_in

STATED = stated_claims()
CLAIMS = {name: (STATED[name][0], STATED[name][1].test, STATED[name][1].text) for name in list(QUESTIONS)[:7]}
STUDIES = [name.removeprefix("fidelity/") for name in FIDELITY]
areas_under_curves = stated_in("07_fidelity/1_curves")["areas_under_curves"]
chosen_on_validation, hypervolume, trade_offs = (
    stated_in("07_fidelity/5_weights")[name] for name in ("chosen_on_validation", "hypervolume", "trade_offs")
)


def judge_claim(name: str, rows: pd.DataFrame | None) -> Finding:
    return STATED[name][1].measured(rows)


def judge_study(name: str, rows: pd.DataFrame) -> Finding:
    return judge_claim(f"fidelity/{name}", rows)


def setting_value(rows: pd.DataFrame, key: str) -> pd.Series:
    return rows[key]


def render_report(plan: Plan, claims: list[Finding], studies: list[Finding], *_: pd.DataFrame) -> str:
    records: list[Record] = [
        finding.record() | {"stage": STATED[finding.id][0], "by_set": {}} for finding in [*claims, *studies]
    ]
    return report_page(plan.folder, plan.root, in_order({record["id"]: record for record in records}))


class OldMaps(np.ndarray):
    values = attention = property(np.asarray)


def docvxqa(run: Run) -> explainers.Explainer:
    explainer = explainers.docvxqa(run)
    return replace(explainer, maps=lambda batch: explainer.maps(batch).view(OldMaps))


class Classroom(classroom.Classroom):
    def case(self, example: Example) -> classroom.Case:
        found = super().case(example)
        return replace(found, maps={name: maps.view(OldMaps) for name, maps in found.maps.items()})


def with_old_arguments(boxes: Callable) -> Callable:
    """The old call gave the mask before the scores that choose the boxes."""
    return lambda kept, *rest, **named: boxes(kept, *rest[len(rest) + len(named) - 3 :], **named)


def rules_of(recipe: Recipe) -> selecting.Rules:
    rules = selecting.rules_of(recipe)
    return replace(rules, top_boxes=with_old_arguments(rules.top_boxes))


vars(postprocess)["top_boxes"] = with_old_arguments(postprocess.in_best_boxes)  # this module has kept its name
CHANGED = {  # by the old module that had them
    "results.claims": "BASELINES CLAIMS judge_claim",
    "results.fidelity": "STUDIES judge_study areas_under_curves chosen_on_validation hypervolume trade_offs",
    "results.rows": "setting_value",
    "results.report": "render_report",
    "explainers": "docvxqa",
    "selecting": "rules_of",
    "lesson.classroom": "Classroom",
}
