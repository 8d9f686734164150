"""`make evaluate`: a user's method beside the rows that ship with the package."""

import pandas as pd
import pytest
from conftest import ROOT, make, ran
from docvxqa.core.errors import StudyError
from docvxqa.report.published import SHIPPED, check_judge, rows_to_ship, shipped_rows
from docvxqa.show.style import METHOD_ORDER, looks
from docvxqa.store.rows import read_rows


def test_relative_attention_as_a_users_own_differs_in_nothing_from_the_references(study_copy):
    (study_copy / "mine.py").write_text("from docvxqa.experiment.rivals import relative_attention as my_map")
    result = make("evaluate", "QUESTIONS=45", "SET=evaluate.explainers=[mine:my_map]", folder=study_copy)
    folder = study_copy / "outputs/mini/evaluate"
    assert ran(result) == ["evaluate"] and "my_map" in result.stdout and "Attention rollout" in result.stdout
    assert set(read_rows(folder / "rows.parquet").method) == {"my_map"}
    differences = pd.read_csv(folder / "comparison.csv").query("model == 'all'").set_index("rival")
    assert set(differences.index) == set(shipped_rows(ROOT, "mini").method) - {"unmasked-base"}
    assert set(differences.n) == {30}
    assert (differences.difference["relative-attention"] == 0).all() and (differences.difference["random"] > 0.5).all()
    assert r"my\_map" in (folder / "table.tex").read_text() and (folder / "chart.pdf").read_bytes()[:4] == b"%PDF"


def test_another_judge_is_refused():
    published = shipped_rows(ROOT, "mini")
    with pytest.raises(StudyError, match="gives only 0% of the reference's answers"):
        check_judge(published[:40].assign(prediction="another"), published)
    with pytest.raises(StudyError, match="smoke has no published rows.*mini or receipts or words"):
        shipped_rows(ROOT, "smoke")


@pytest.mark.parametrize("profile", ["mini", "receipts", "words"])
def test_the_shipped_rows_are_the_references_as_digests_and_scores(profile):
    rows = shipped_rows(ROOT, profile)
    pd.testing.assert_frame_equal(rows, rows_to_ship(ROOT / "outputs/reference" / profile).reset_index(drop=True))
    assert rows.prediction.str.fullmatch("[0-9a-f]{4}").all()
    assert set(rows) <= {*SHIPPED, "area", "deciding", "seconds_per_question"}


def test_every_method_in_a_chart_has_a_marker_of_its_own():
    names = [*METHOD_ORDER, "a", "b", "c", "d"]
    assert len(set(looks(names)["markers"].values())) == len(names)
