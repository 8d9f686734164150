"""The findings that open the README say no more than their verdicts, and carry their caveats."""

import pytest

from report.findings import against_teacher, effect, on_mistakes, unsteadiness
from report.matrix import with_other_seeds


def test_a_seed_that_went_astray_is_told_and_a_small_spread_is_not():
    assert unsteadiness({"by_seed": [0.7, 0.75, 0.65]}) == unsteadiness({"by_seed": [0.2]}) == ""
    assert "1 of the 3 seeds: a mask scores 0.50 where the median is 0.70" in unsteadiness({"by_seed": [0.7, 0.8, 0.5]})


@pytest.mark.parametrize(
    "verdict, told",
    [
        ("supported", "lowers accuracy by 0.40. Take care."),
        (
            "inconclusive",
            "changes accuracy by −0.80 to −0.10, which is too close to call. Take care."
            " With other seeds it was supported.",
        ),
    ],
)
def test_an_effect_has_all_of_its_caveats_beside_it(tmp_path, verdict, told):
    (other := tmp_path / "run-seeds-5-9/report").mkdir(parents=True)
    (other / "claims.csv").write_text("id,verdict\ngamma-beta,supported\n")
    numbers = {"metric": "Accuracy", "difference": -0.4, "low": -0.8, "high": -0.1}
    record = {"id": "gamma-beta", "verdict": verdict, "caveat": "Take care.", **numbers}
    summary = {"verdicts": {"gamma-beta": record}, "caveats": with_other_seeds(tmp_path / "run", [record])}
    assert effect(summary, "gamma-beta") == told


@pytest.mark.parametrize("margin, lead", [(0.05, "It explains mistakes less well"), (0.15, "The mask does not")])
def test_a_gap_between_right_and_wrong_answers_is_a_finding_only_beyond_chance(margin, lead):
    shares = {"right": {"share": 0.8, "margin": 0.05}, "wrong": {"share": 0.7, "margin": margin}}
    assert on_mistakes({"survives": shares}, [])[0].startswith(lead)


@pytest.mark.parametrize("verdict, is_told", [("supported", True), ("inconclusive", False)])
def test_what_the_paper_s_loss_adds_is_told_with_the_judge_s_part_in_it(verdict, is_told):
    adds = {"verdict": "supported", "metric": "Accuracy", "difference": 0.05, "low": 0.02, "high": 0.08}
    verdicts = {"adds-to-teacher": adds, "fidelity/judge": {"verdict": verdict, "difference": -0.04}}
    assert ("The gain shrinks" in against_teacher({"verdicts": verdicts, "caveats": {}})[1]) == is_told
