"""Stored work is named after its code. These tests edit a copy of the package, and watch the names."""

import shutil
from dataclasses import replace

import pytest
from docvxqa.core.folders import PACKAGE
from docvxqa.store import sources
from docvxqa.store.profiles import load_settings
from docvxqa.store.sources import source_hash
from docvxqa.study.notebooks import measuring_hash, notebook_path, read_notebook
from docvxqa.study.plan import Plan
from docvxqa.study.stages import STAGES
from docvxqa.study.study import Study
from vxqa.baselines import from_pages
from vxqa.evaluate import Selection


@pytest.fixture
def package(tmp_path, monkeypatch):
    copy = shutil.copytree(PACKAGE, tmp_path / "lib/docvxqa", ignore=shutil.ignore_patterns("weights", "__pycache__"))
    monkeypatch.setattr(sources, "PACKAGE", copy)
    return copy


def edit(path, line="EDITED = 1"):
    text = path.read_text(encoding="utf-8")
    path.write_text(
        text.replace('"""', '"""Edited. ', 1) if line == "docstring" else f"{text}\n{line}\n", encoding="utf-8"
    )


@pytest.fixture
def study(study_copy):
    return Study(Plan(load_settings("smoke"), study_copy, study_copy / "outputs"), "table1")


@pytest.mark.parametrize(
    "module, line, stale",
    [
        ("recipes/selecting.py", "EDITED = 1", {"run", "rows", "table"}),
        ("method/__init__.py", "EDITED = 1", {"priors", "run", "rows", "table"}),
        ("experiment/evaluation.py", "EDITED = 1", {"rows", "table"}),
        ("show/charts.py", "EDITED = 1", {"table"}),
        ("analysis/statistics.py", "EDITED = 1", {"table"}),
        ("experiment/training.py", "# a comment", set()),
        ("show/charts.py", "docstring", set()),
        ("data/pdfs.py", "docstring", set()),
    ],
)
def test_an_edit_renames_the_work_that_it_could_change(package, study, monkeypatch, module, line, stale):
    monkeypatch.setattr("docvxqa.study.caches.read_priors", lambda paths: {})

    def names():
        fresh = replace(study, code=measuring_hash(read_notebook(notebook_path("03_table1")), study.plan.root))
        return {
            "priors": list(fresh.priors.files()),
            "run": fresh.runs.key,
            "rows": fresh.evaluator.name,
            "table": fresh.plan.key(STAGES["table1"]),
        }

    before = names()
    edit(package / module, line)
    assert {kind for kind, name in names().items() if name != before[kind]} == stale


@pytest.mark.parametrize(
    "statement, edited",
    [
        ("import docvxqa.data.pfl", "lib/docvxqa/data/pfl.py"),
        ("from docvxqa.data import pfl", "lib/docvxqa/core/grid.py"),
        ("from . import helper", "own/helper.py"),
        ("from .helper import x", "own/helper.py"),
        ("def later():\n    import own.helper", "own/helper.py"),
        ("", "own/__init__.py"),
    ],
)
def test_every_way_to_import_is_followed(package, tmp_path, statement, edited):
    (tmp_path / "own").mkdir()
    for name, code in {"__init__": "", "helper": "", "mine": statement}.items():
        (tmp_path / f"own/{name}.py").write_text(code)
    before = source_hash(["import own.mine"], tmp_path)
    edit(tmp_path / edited)
    assert source_hash(["import own.mine"], tmp_path) != before


@pytest.mark.parametrize("stage, edited", [("controls", "controls.py"), ("report", "report/page.html")])
def test_an_edit_beside_a_notebook_makes_its_stage_stale(study, study_copy, stage, edited):
    before = {name: study.plan.code(STAGES[name]) for name in (stage, "table5")}
    edit(study_copy / "notebooks" / edited)
    assert [name for name in before if study.plan.code(STAGES[name]) != before[name]] == [stage]


def test_an_explainer_that_is_inverted_by_hand_gets_its_new_score(study):
    scores = []
    for sign in (1, -1):
        explainer = from_pages("mine", lambda example, grid, sign=sign: sign * grid.coverage(example.evidence_boxes))
        scores.append(study.evaluate(explainer, [Selection(area=0.1)]).answer_recall.mean())
    assert scores == [1, 0]
