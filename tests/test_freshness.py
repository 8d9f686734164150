"""Stored work is named after its code. These tests edit a copy of the packages, and watch the names."""

import shutil
from dataclasses import replace

import pytest
from docvxqa.core.errors import StudyError
from docvxqa.core.folders import PACKAGE
from docvxqa.store import code
from docvxqa.store.profiles import load_settings
from docvxqa.study import plan
from docvxqa.study.notebooks import measuring_hash, notebook_path, read_notebook
from docvxqa.study.plan import Plan
from docvxqa.study.stages import STAGES
from docvxqa.study.study import Study
from vxqa.baselines import from_pages
from vxqa.evaluate import Selection

EVERYTHING = {"priors", "run", "rows", "table"}


@pytest.fixture
def study(study_copy, monkeypatch):
    for name, folder in {"PACKAGE": PACKAGE, "LIBRARY": code.LIBRARY}.items():
        copy = shutil.copytree(folder, study_copy / folder.name, ignore=shutil.ignore_patterns("weights", "__py*"))
        monkeypatch.setattr(code, name, copy)
        monkeypatch.setattr(plan, name, copy)
    return Study(Plan(load_settings("smoke"), study_copy, study_copy / "outputs"), "table1")


def edit(path, line="EDITED = 1"):
    text = path.read_text(encoding="utf-8")
    path.write_text(
        text.replace('"""', '"""Edited. ', 1) if line == "docstring" else f"{text}\n{line}\n", encoding="utf-8"
    )


@pytest.mark.parametrize(
    "module, line, stale",
    [
        ("vxqa/losses.py", "EDITED = 1", EVERYTHING),
        ("docvxqa/study/study.py", "EDITED = 1", EVERYTHING),
        ("docvxqa/study/caches.py", "EDITED = 1", EVERYTHING),
        ("notebooks/matched.py", "EDITED = 1", {"rows", "table"}),
        ("docvxqa/show/charts.py", "EDITED = 1", {"table"}),
        ("docvxqa/analysis/statistics.py", "EDITED = 1", {"table"}),
        ("docvxqa/explaining/reading.py", "EDITED = 1", set()),
        ("vxqa/train.py", "# a comment", set()),
        ("docvxqa/data/pdfs.py", "docstring", set()),
    ],
)
def test_an_edit_renames_the_work_that_it_could_change(study, study_copy, monkeypatch, module, line, stale):
    monkeypatch.setattr("docvxqa.study.caches.read_priors", lambda paths: {})

    def names():
        code.as_loaded.cache_clear()  # as in a new process
        fresh = replace(study, code=measuring_hash([read_notebook(notebook_path("03_table1"))]))
        return {
            "priors": list(fresh.priors.files()),
            "run": fresh.runs.key,
            "rows": fresh.evaluator.name,
            "table": fresh.plan.key(STAGES["table1"]),
        }

    before = names()
    edit(study_copy / module, line)
    assert {kind for kind, name in names().items() if name != before[kind]} == stale


def test_an_edit_to_the_reports_template_makes_only_the_report_stale(study, study_copy):
    before = {name: study.plan.code(STAGES[name]) for name in ("report", "table5")}
    edit(study_copy / "docvxqa/report/page.html")
    assert [name for name in before if study.plan.code(STAGES[name]) != before[name]] == ["report"]


def test_code_that_is_edited_after_it_was_loaded_stops_the_run_and_stores_nothing(study, study_copy):
    study = replace(study, code="the notebook's")
    study.make_priors()
    edit(study_copy / "vxqa/scoring.py")
    with pytest.raises(StudyError, match="vxqa/scoring.py was changed while the study was running"):
        study.evaluate(study.baselines()["prior"], [Selection(area=0.1)])
    assert not list(study_copy.glob("outputs/smoke/cache/rows/*"))


def test_an_explainer_that_is_inverted_by_hand_gets_its_new_score(study):
    scores = []
    for sign in (1, -1):
        explainer = from_pages("mine", lambda example, grid, sign=sign: sign * grid.coverage(example.evidence_boxes))
        scores.append(study.evaluate(explainer, [Selection(area=0.1)]).answer_recall.mean())
    assert scores == [1, 0]
