"""The claims that the notebooks state, on made-up rows."""

import re

import numpy as np
import pandas as pd
import pytest
from docvxqa.analysis.claims import CONTROL_COLUMNS, MASK
from docvxqa.analysis.summary import summarise
from docvxqa.analysis.verdicts import Finding, difference
from docvxqa.core.columns import SELECTION
from docvxqa.core.settings import BASELINES, RIVALS
from docvxqa.study.stages import STUDIES

from audit.arms import effects_table, ranked_effects
from report.verdicts import QUESTIONS
from tools.stated_claims import stated_claims, stated_in

METRICS = ["accuracy", "anls", "pixel_ratio", "context_recall", "answer_recall"]
CLAIMS = {name.removeprefix("fidelity/"): claim for name, (_, claim) in stated_claims().items()}


def judge_claim(name, rows, controls=None):
    return CLAIMS[name].measured(rows) if controls is None else CLAIMS[name].judged(rows, controls)


def made_up(method="docvxqa", setting="area=0.1", documents=30, per_document=2, seeds=(0, 1), **columns):
    """Questions differ widely, and equally in every arm, so that only a paired test can see a small shift."""
    difficulty = np.random.default_rng(0).uniform(0.2, 0.6, documents)
    rows = pd.DataFrame(
        {"dataset": "d", "document_id": f"doc{d}", "question_id": f"{d}-{q}", "seed": seed, "level": difficulty[d]}
        for d in range(documents)
        for q in range(per_document)
        for seed in seeds
    )
    shifted = {metric: rows.level + columns.pop(metric, 0) for metric in METRICS}
    given = dict(re.findall(r"(\w+)=(\S+)", setting))
    typed = {name: float(given.get(name, "nan")) for name in SELECTION}
    return rows.assign(method=method, setting=setting, judge="base", **shifted | typed | columns)


def rows_for(claim, e):
    """Rows in which the claim holds by `e`: a negative one reverses it."""
    ks = {k: f"threshold=0.7 k={k}" for k in (1, 3, 10)}
    arms = {
        "beats-baselines": [made_up(anls=e), *(made_up(name, seeds=[-1]) for name in BASELINES)],
        "beats-rivals": [made_up(anls=e), *(made_up(name, seeds=[-1]) for name in RIVALS)],
        "minimality-collapses": [made_up("S", "cut=0.5"), made_up("S+M", "cut=0.5", accuracy=-e, pixel_ratio=-e)],
        "prior-restores": [made_up("S+M", "cut=0.5"), made_up("S+M+TI", "cut=0.5", **dict.fromkeys(METRICS, e))],
        "k-monotone": [made_up(setting=name, **dict.fromkeys(METRICS, e * k)) for k, name in ks.items()],
        "k3-best": [made_up(setting=name, anls=e * (k == 3)) for k, name in ks.items()],
        "boxes-help": [made_up(setting="threshold=0.7"), made_up(setting=ks[3], anls=e, pixel_ratio=-e)],
        "utility-cost": [
            made_up("unmasked-base", "unmasked", seeds=[-1]),
            made_up("unmasked-trained", "unmasked", accuracy=-e),
        ],
        "curves": [
            made_up(name, f"area={area}", anls=e * (name == "docvxqa"))
            for name in ("docvxqa", "random", *BASELINES)
            for area in (0.1, 0.3)
        ],
        "causal": [
            made_up(test="remove", anls=-e),
            made_up("random", test="remove"),
            made_up(test="randomise", layers=1.0, similarity=0.5 - e),
            made_up(test="move", place="new", answer_recall=e),
            made_up(test="move", place="old"),
        ],
        "evidence": [made_up(context_recall=e), *(made_up(name) for name in ("random", *BASELINES))],
        "priors": [made_up(prior="both", outcome="another field", mask_on_said=0.5 + e, mask_on_gold=0.5)],
        "weights": [
            made_up(split=split, prior_weight=5, minimality_weight=0.5, k=k, default=k == 3, anls=gain * (k == 1))
            for split, gain in [("validation", 0.1), ("test", e)]
            for k in (1, 3)
        ],
    }
    for name, (arm, shift) in {
        "decoder-frozen": ("decoder-frozen", e),
        "gamma-beta": ("gamma-beta", -e),
        "cold-start": ("warm-start", -e),
    }.items():
        arms[name] = [
            made_up(setting=f"arm={side} {selection}", arm=side, anls=shift * (side == arm)).assign(judge="trained")
            for side in (arm, "corrected")
            for selection in (ks[3], "cut=0.5")
        ]
    return pd.concat(arms[claim])


@pytest.mark.parametrize("effect, verdict", [(0.02, "supported"), (-0.02, "contradicted"), (0, "inconclusive")])
@pytest.mark.parametrize("claim", CLAIMS)
def test_every_claim_can_get_every_verdict(claim, effect, verdict):
    assert judge_claim(claim, rows_for(claim, effect)).verdict == verdict


def test_the_notebooks_state_every_claim():
    assert set(CLAIMS) == {*QUESTIONS, "beats-rivals", "cold-start", *STUDIES}


def test_one_fall_contradicts_a_monotone_rise():
    rows = rows_for("k-monotone", 0.02)
    rows.loc[rows.setting.str.endswith("k=3"), "anls"] -= 0.1
    finding = judge_claim("k-monotone", rows)
    assert finding.verdict == "contradicted" and finding.evidence.startswith("k=3 − k=1: ANLS -0.060")


def test_few_documents_or_no_rows_are_inconclusive():
    few = difference("", made_up(documents=9, anls=0.3), made_up(documents=9), "anls")
    assert Finding("", "", [few]).verdict == judge_claim("prior-restores", None).verdict == "inconclusive"


def controls(**failing):
    """Every control passes on `a`, `b` and the stress set, but for the one named for a set."""
    lines = [(name, d, 0.25, 0.5, failing.get(d) != name) for name in (*MASK, "sensitive") for d in ("a", "b", "faded")]
    return pd.DataFrame(lines, columns=CONTROL_COLUMNS)


def on_sets(claim, **effects):
    sets = [rows_for(claim, effect).assign(dataset=name) for name, effect in effects.items()]
    return pd.concat(rows.assign(document_id=rows.dataset + rows.document_id) for rows in sets)


@pytest.mark.parametrize("claim", [CLAIMS[name] for name in QUESTIONS], ids=lambda claim: claim.id)
def test_a_claim_gets_no_verdict_where_a_control_that_it_needs_fails(claim):
    rows = on_sets(claim.id, a=-0.02, b=0.02)
    for control in (*MASK, "sensitive"):
        found, needed = claim.by_set(rows, controls(a=control)), control in claim.needs
        assert (found["a"].verdict, found["b"].verdict) == ("inconclusive" if needed else "contradicted", "supported")
        assert (f"Failed on a: {control} (0.25, bound 0.5)." in found["a"].evidence) == needed


def test_a_pooled_verdict_leaves_out_the_stress_set_and_sets_that_fail():
    rows = on_sets("k3-best", a=-0.1, b=0.02, faded=-0.5)
    pooled = judge_claim("k3-best", rows, controls(a="teacher"))
    assert pooled.verdict == "supported" and "On b. Failed on a: teacher" in pooled.evidence
    assert judge_claim("k3-best", rows, controls(a="teacher", b="converged")).verdict == "inconclusive"
    assert judge_claim("k3-best", rows, controls()).differences[0].estimate.value == pytest.approx(-0.04)


def test_a_missing_control_is_named_and_with_none_at_all_there_is_no_verdict():
    rows = on_sets("k3-best", a=0.02)
    found = judge_claim("k3-best", rows, controls().query("id != 'teacher'"))
    assert found.verdict == "supported" and "Not measured on a: teacher." in found.evidence
    assert judge_claim("k3-best", rows, controls().iloc[:0]).verdict == "inconclusive"


def test_one_seed_is_said_to_leave_out_the_luck_of_training():
    rows = rows_for("utility-cost", 0.02)
    assert "luck of training" in judge_claim("utility-cost", rows[rows.seed < 1]).evidence
    assert "luck of training" not in judge_claim("utility-cost", rows).evidence


def test_gamma_beta_tells_a_loss_at_the_quantile_and_a_gain_at_the_cut():
    rows = rows_for("gamma-beta", 0.07)
    rows.loc[rows.setting == "arm=gamma-beta cut=0.5", "anls"] += 0.32
    evidence = judge_claim("gamma-beta", rows).evidence
    assert all(part in evidence for part in ("quantile: ANLS -0.070", "cut 0.5: ANLS +0.250", "of its context"))


def test_the_auroc_is_the_share_of_pairs_in_the_right_order_with_an_interval_that_narrows():
    auroc, rng, widths = stated_in("03_table1")["auroc"], np.random.default_rng(0), []
    for documents in (30, 300):
        rows = made_up(documents=documents, seeds=[-1]).assign(right=lambda own: rng.random(len(own)) < 0.7)
        rows["survives"] = (rng.random(len(rows)) < 0.4 + 0.4 * rows.right).astype(float)
        pairs = np.subtract.outer(*(rows.survives[side].to_numpy() for side in (rows.right, ~rows.right)))
        found = auroc(rows, "survives")
        assert found["auroc"] == pytest.approx((np.sign(pairs).mean() + 1) / 2) and found["low"] < 0.7 < found["high"]
        widths.append(found["high"] - found["low"])
    assert widths[0] > 2 * widths[1]


def test_a_table_counts_questions_not_rows():
    (line,) = summarise(rows := made_up()).itertuples()
    assert (line.n, line.documents, line.seeds) == (
        60,
        30,
        2,
    ) and line.anls_low < line.anls == rows.anls.mean() < line.anls_high


def test_front_hypervolume_and_area_under_the_curve_by_hand():
    weights = stated_in("07_fidelity/5_weights")
    points = [(0.1, 0.5), (0.2, 0.4), (0.5, 0.9)]
    rows = pd.DataFrame(
        {"prior_weight": 1, "minimality_weight": 1, "k": k, "pixel_ratio": x, "anls": y}
        for k, (x, y) in enumerate(points)
    )
    means = weights["trade_offs"](rows)
    assert means.front.tolist() == [True, False, True] and weights["hypervolume"](means) == pytest.approx(
        0.4 * 0.5 + 0.5 * 0.9
    )
    curve = pd.concat(made_up(setting=f"area={x}").assign(anls=y) for x, y in points)
    assert stated_in("07_fidelity/1_curves")["areas_under_curves"](curve).area_under_curve.mean() == pytest.approx(
        (0.1 * 0.45 + 0.3 * 0.65) / 0.4
    )


def test_effects_are_ranked_and_an_idle_switch_has_words_not_a_zero():
    rows = pd.concat(
        made_up(arm=arm, anls=shift) for arm, shift in {"start": 0, "small": 0.01, "idle": 0, "large": -0.2}.items()
    )
    table = ranked_effects(effects_table(rows, "start", {"idle": "not exercised: no padding"})).set_index("arm")
    assert list(table.index) == ["large", "small", "idle"] and table.ANLS["large"].startswith("-0.200")
    assert (table.ANLS["idle"], table.note["idle"]) == ("", "not exercised: no padding")
