"""The findings that open the README say no more than their verdicts, and carry their caveats."""

import pytest

from report.findings import effect, on_mistakes, unsteadiness
from report.matrix import caveats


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
