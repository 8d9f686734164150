"""The findings that open the README say no more than their verdicts, and carry their caveats."""

import pandas as pd
import pytest

from report.findings import against_teacher, effect, on_mistakes, unsteadiness
from report.matrix import better_from_scratch, caveats, vanished_masks


def test_a_seed_that_went_astray_is_told_and_a_small_spread_is_not():
    assert unsteadiness({"by_seed": [0.7, 0.75, 0.65]}) == unsteadiness({"by_seed": [0.2]}) == ""
    assert "1 of the 3 seeds: a mask scores 0.50 where the median is 0.70" in unsteadiness({"by_seed": [0.7, 0.8, 0.5]})


@pytest.mark.parametrize(
    "verdict, high, told",
    [
        ("supported", -0.3, "lowers accuracy by 0.40."),
        ("supported", -0.01, "lowers accuracy by 0.40. Its interval is wide, so the effect may be far smaller."),
        ("inconclusive", 0.01, "changes accuracy by −0.80 to +0.01, which is too close to call."),
    ],
)
def test_an_effect_of_vague_size_has_its_caveat_beside_it(tmp_path, verdict, high, told):
    record = {"id": "claim", "verdict": verdict, "metric": "Accuracy", "difference": -0.4, "low": -0.8, "high": high}
    assert effect({"verdicts": {"claim": record}, "caveats": caveats(tmp_path, [record])}, "claim") == told


@pytest.mark.parametrize("margin, lead", [(0.05, "It explains mistakes less well"), (0.15, "The mask does not")])
def test_a_gap_between_right_and_wrong_answers_is_a_finding_only_beyond_chance(margin, lead):
    shares = {"right": {"share": 0.8, "margin": 0.05}, "wrong": {"share": 0.7, "margin": margin}}
    assert on_mistakes({"survives": shares}, [])[0].startswith(lead)


@pytest.mark.parametrize("verdict, is_told", [("supported", True), ("inconclusive", False)])
def test_what_the_paper_s_loss_adds_is_told_with_the_judge_s_part_in_it(verdict, is_told):
    adds = {"verdict": "supported", "metric": "Accuracy", "difference": 0.05, "low": 0.02, "high": 0.08}
    verdicts = {"adds-to-teacher": adds, "fidelity/judge": {"verdict": verdict, "difference": -0.04}}
    assert ("The gain shrinks" in against_teacher({"verdicts": verdicts, "caveats": {}})[1]) == is_told


def test_a_run_whose_mask_vanished_is_told_apart_from_the_others():
    def audited(areas):
        literal = {"arm": "gamma-beta", "seed": [0, 1, 2], "accuracy": [0.7, 0.5, 0], "pixel_ratio": areas}
        code = {"arm": "corrected", "seed": [0, 1, 2, 3], "accuracy": [0.9, 0.8, 1, 1], "pixel_ratio": 0.1}
        rows = pd.concat(map(pd.DataFrame, (literal, code)))
        return rows.assign(method="docvxqa", judge="trained", cut=0.5, dataset="cord")

    told = vanished_masks(audited([0.05, 0.03, 0.001]))
    assert told["gamma-beta-area"].startswith("In 1 of the 3 runs the mask vanished")
    assert told["gamma-beta"].endswith("The others change it by −0.20 to −0.30.")
    assert vanished_masks(audited([0.05, 0.03, 0.02])) == vanished_masks(audited(0)) == {}


@pytest.mark.parametrize("high, told", [(-0.02, True), (0.01, False)])
def test_a_cold_start_that_does_better_is_told_beside_what_eq_3_adds(high, told):
    cold = {"comparison": "S+M+TI − cold", "difference": -0.04, "high": high}
    caveat = better_from_scratch([{"id": "adds-to-teacher", "differences": [cold]}]).get("adds-to-teacher", "")
    assert caveat.endswith("gains 0.04 more.") == told
