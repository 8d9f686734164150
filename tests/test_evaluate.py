"""`make evaluate`: a user's method beside the rows that ship with the package."""

import re
import shlex
import shutil

import nbformat
import pandas as pd
import pytest
from conftest import ROOT, ran, run_study, succeeded
from docvxqa.core.errors import StudyError
from docvxqa.report.published import SHIPPED, check_judge, rows_to_ship, shipped_rows
from docvxqa.show.style import METHOD_ORDER, looks
from docvxqa.store.rows import read_rows


def test_relative_attention_as_a_users_own_differs_in_nothing_from_the_references(study_copy):
    (study_copy / "mine.py").write_text("from docvxqa.experiment.rivals import relative_attention as my_map")
    result = run_study(
        "evaluate", "PROFILE=mini", "QUESTIONS=45", "SET=evaluate.explainers=[mine:my_map]", folder=study_copy
    )
    folder = study_copy / "outputs/mini/evaluate"
    assert ran(result) == ["evaluate"] and "my_map" in result.stdout and "Attention rollout" in result.stdout
    assert "my_map − DocVXQA, at equal area: ANLS" in result.stdout
    assert set(read_rows(folder / "rows.parquet").method) == {"my_map"}
    differences = pd.read_csv(folder / "comparison.csv").query("model == 'all'").set_index("rival")
    assert set(differences.index) == set(shipped_rows(ROOT, "mini").method) - {"unmasked-base"}
    assert set(differences.n) == {45}
    assert (differences.difference["relative-attention"] == 0).all() and (differences.low["random"] > 0).all()
    assert r"my\_map" in (folder / "table.tex").read_text() and (folder / "chart.pdf").read_bytes()[:4] == b"%PDF"


def test_another_judge_is_refused():
    published = shipped_rows(ROOT, "mini")
    with pytest.raises(StudyError, match="gives only 0% of the reference's answers"):
        check_judge(published[:40].assign(prediction="another"), published)


def test_on_ones_own_questions_it_names_the_one_command_that_works(study_copy):
    name = "*shop* <b>"
    (study_copy / "data" / name).mkdir(parents=True)
    shutil.copy(ROOT / "samples/mini-invoice.png", study_copy / "data" / name / "a.png")
    (study_copy / "data" / name / "questions.csv").write_text(
        'page,question,answer\na.png,"For washers, what net?",$673'
    )
    (study_copy / "mine.py").write_text("def flat(page, question, answer):\n    return [[1]]")
    given = f"SET=evaluate.explainers=[mine:flat] evaluate.rivals=[] 'data.sets.{name}.test=1'"
    refusal = run_study("evaluate", "PROFILE=smoke", "DATA=data", given, folder=study_copy).stderr
    said = succeeded(run_study(*shlex.split(refusal.split("beside yours: make ")[1]), folder=study_copy))
    rows = read_rows(study_copy / "outputs/smoke/table1/rows.parquet")
    assert {"flat", "docvxqa", "rollout"} <= set(rows[rows.dataset == name].method)
    assert "The map of flat is constant" in said and not re.search("runs trained: [1-9]", said)
    cells = [cell for path in study_copy.glob("outputs/**/*.ipynb") for cell in nbformat.read(path, 4).cells]
    shown = [out.get("data", {}) for cell in cells for out in cell.get("outputs", ())]
    marked_up = "".join(data.get("text/markdown", "") + data.get("text/html", "") for data in shown)
    assert r"\*shop\* &lt;b&gt;" in marked_up and name not in marked_up


@pytest.mark.parametrize("profile", ["main", "receipts", "words"])
def test_the_shipped_rows_are_the_references_as_digests_and_scores(profile):
    rows = shipped_rows(ROOT, profile)
    pd.testing.assert_frame_equal(rows, rows_to_ship(ROOT / "outputs/reference" / profile).reset_index(drop=True))
    assert rows.prediction.str.fullmatch("[0-9a-f]{4}").all()
    assert set(rows) <= {*SHIPPED, "area", "deciding", "scored_by", "seconds_per_question"}


def test_every_method_in_a_chart_has_a_marker_of_its_own():
    names = [*METHOD_ORDER, "a", "b", "c", "d"]
    assert len(set(looks(names)["markers"].values())) == len(names)
