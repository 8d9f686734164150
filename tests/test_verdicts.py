"""Statistics and verdicts, on made-up rows."""

import numpy as np
import pandas as pd
import pytest
from docvxqa.audit.arms import effects_table, ranked_effects
from docvxqa.results import fidelity
from docvxqa.results.claims import BASELINES, CLAIMS, judge_claim
from docvxqa.results.rows import summarise
from docvxqa.results.statistics import compare, estimate
from docvxqa.results.verdicts import Finding, difference
from scipy import stats

METRICS = ["accuracy", "anls", "pixel_ratio", "context_recall", "answer_recall"]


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
    return rows.assign(method=method, setting=setting, judge="base", **shifted, **columns)


def rows_for(claim, e):
    """Rows in which the claim holds by `e`: a negative one reverses it."""
    ks = {k: f"threshold=0.7 k={k}" for k in (1, 3, 10)}
    arms = {
        "beats-baselines": [made_up(anls=e), *(made_up(name, seeds=[-1]) for name in BASELINES)],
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
    return pd.concat(arms[claim])


@pytest.mark.parametrize("effect, verdict", [(0.02, "supported"), (-0.02, "contradicted"), (0, "inconclusive")])
@pytest.mark.parametrize("claim", [*CLAIMS, *fidelity.STUDIES])
def test_every_claim_can_get_every_verdict(claim, effect, verdict):
    judge = judge_claim if claim in CLAIMS else fidelity.judge_study
    assert judge(claim, rows_for(claim, effect)).verdict == verdict


def test_one_fall_contradicts_a_monotone_rise():
    rows = rows_for("k-monotone", 0.02)
    rows.loc[rows.setting.str.endswith("k=3"), "anls"] -= 0.1
    finding = judge_claim("k-monotone", rows)
    assert finding.verdict == "contradicted" and finding.evidence.startswith("k=3 − k=1: ANLS -0.060")


def test_few_documents_or_no_rows_are_inconclusive():
    few = difference("", made_up(documents=9, anls=0.3), made_up(documents=9), "anls")
    assert Finding("", "", [few]).verdict == judge_claim("prior-restores", None).verdict == "inconclusive"


def test_the_interval_agrees_with_scipys_bootstrap_over_documents():
    rows = made_up(documents=60, per_document=5, seeds=[0])
    by_document = rows.groupby("document_id").anls.mean()
    expected = stats.bootstrap([by_document], np.mean, method="percentile", random_state=0).confidence_interval
    assert estimate(rows, "anls").interval() == pytest.approx(expected, abs=0.002)
    assert estimate(rows, "anls").detectable() == pytest.approx(2.8 * by_document.sem(), rel=0.05)


def test_seeds_that_disagree_widen_the_interval():
    rows = made_up(seeds=[0, 1, 2])
    effect = compare(rows.assign(anls=rows.anls + rows.seed.map({0: 0.2, 1: 0.2, 2: -0.1})), rows, "anls")
    assert (
        effect.value == pytest.approx(0.1)
        and effect.interval()[0] < 0
        and effect.seed_spread == pytest.approx(0.03**0.5)
    )


def test_more_comparisons_widen_the_interval():
    one, ten = (estimate(made_up(), "anls").interval(count) for count in (1, 10))
    assert ten[0] < one[0] < one[1] < ten[1]


def test_a_table_counts_questions_not_rows():
    (line,) = summarise(rows := made_up()).itertuples()
    assert (line.n, line.documents, line.seeds) == (
        60,
        30,
        2,
    ) and line.anls_low < line.anls == rows.anls.mean() < line.anls_high


def test_front_hypervolume_and_area_under_the_curve_by_hand():
    points = [(0.1, 0.5), (0.2, 0.4), (0.5, 0.9)]
    rows = pd.DataFrame(
        {"prior_weight": 1, "minimality_weight": 1, "k": k, "pixel_ratio": x, "anls": y}
        for k, (x, y) in enumerate(points)
    )
    means = fidelity.trade_offs(rows)
    assert means.front.tolist() == [True, False, True] and fidelity.hypervolume(means) == pytest.approx(
        0.4 * 0.5 + 0.5 * 0.9
    )
    curve = pd.concat(made_up(setting=f"area={x}").assign(anls=y) for x, y in points)
    assert fidelity.areas_under_curves(curve).area_under_curve.mean() == pytest.approx((0.1 * 0.45 + 0.3 * 0.65) / 0.4)


def test_effects_are_ranked_and_an_idle_switch_has_words_not_a_zero():
    rows = pd.concat(
        made_up(arm=arm, anls=shift) for arm, shift in {"start": 0, "small": 0.01, "idle": 0, "large": -0.2}.items()
    )
    table = ranked_effects(effects_table(rows, "start", {"idle": "not exercised: no padding"})).set_index("arm")
    assert list(table.index) == ["large", "small", "idle"] and table.ANLS["large"].startswith("-0.200")
    assert (table.ANLS["idle"], table.note["idle"]) == ("", "not exercised: no padding")
