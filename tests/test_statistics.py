"""Do the intervals hold their level? Simulated studies, in which the truth is known."""

import numpy as np
import pandas as pd
import pytest
from docvxqa.analysis.differences import MARGIN, difference
from docvxqa.analysis.statistics import compare, compare_ratio, estimate
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

DOCUMENTS, STUDIES = 40, 400


def arm(rng, seeds, difficulty, seed_luck, effect=0.0):
    """Two questions a document. A score has a part for its document, one for its seed, and one of its own."""
    document, question, seed = np.indices((DOCUMENTS, 2, len(seeds))).reshape(3, -1)
    score = effect + difficulty[document] + rng.normal(0, seed_luck, len(seeds))[seed] + rng.normal(0, 0.2, len(seed))
    identity = {"document_id": document, "question_id": 2 * document + question, "seed": np.take(seeds, seed)}
    return pd.DataFrame({"dataset": "d", **identity, "score": score})


def simulated(seeds, other_seeds, seed_luck, document_luck, effect=0.0, studies=STUDIES):
    rng = np.random.default_rng(0)
    for _ in range(studies):
        difficulty = rng.normal(0, 0.3, DOCUMENTS)
        first = arm(rng, seeds, difficulty + rng.normal(0, document_luck, DOCUMENTS), seed_luck, effect)
        yield compare(first, arm(rng, other_seeds, difficulty, seed_luck * (min(other_seeds) >= 0)), "score")


def detected(estimates):
    return np.mean([not low <= 0 <= high for low, high in (found.interval() for found in estimates)])


@pytest.mark.parametrize("seeds", [3, 5])
@pytest.mark.parametrize(
    "other_side, seed_luck, document_luck",
    [("paired", 0.1, 0.0), ("paired", 0.0, 0.0), ("unseeded", 0.03, 0.2), ("other seeds", 0.1, 0.1)],
)
def test_false_alarms_are_at_most_seven_in_a_hundred(seeds, other_side, seed_luck, document_luck):
    others = {"paired": range(seeds), "unseeded": [-1], "other seeds": range(2, seeds + 2)}[other_side]
    assert detected(simulated(range(seeds), others, seed_luck, document_luck)) <= 0.07


@pytest.mark.parametrize("seeds", [3, 5])
def test_the_detectable_effect_is_detected_about_four_times_in_five(seeds):
    sides = (range(seeds), range(seeds), 0.05, 0.1)
    effect = np.mean([found.detectable() for found in simulated(*sides, studies=100)])
    assert 0.7 <= detected(simulated(*sides, effect, studies=200)) <= 0.95


def test_with_one_seed_it_is_scipys_t_interval_over_documents():
    rows = arm(np.random.default_rng(0), [0], np.linspace(0, 1, DOCUMENTS), 0)
    expected = stats.ttest_1samp(rows.groupby("document_id").score.mean(), 0).confidence_interval()
    assert estimate(rows, "score").interval() == pytest.approx(expected)


@pytest.fixture
def rows():
    return arm(np.random.default_rng(0), range(3), np.zeros(DOCUMENTS), 0)


def test_where_only_seeds_differ_it_is_scipys_t_interval_over_seeds(rows):
    shifts = {0: 0.2, 1: 0.2, 2: -0.1}
    effect = compare(rows.assign(score=rows.score + rows.seed.map(shifts)), rows, "score")
    assert effect.interval() == pytest.approx(stats.ttest_1samp(list(shifts.values()), 0).confidence_interval())
    assert effect.seed_spread == pytest.approx(0.03**0.5)


def test_seeds_that_only_one_side_has_count(rows):
    first, second = rows.assign(score=rows.seed * 0.3), rows[rows.seed == 0].assign(score=0.0)
    assert compare(first, second, "score").value == pytest.approx(0.3) == -compare(second, first, "score").value


def test_seeds_that_take_turns_and_happen_to_agree_keep_the_documents_uncertainty():
    one_seed = right_or_wrong([1.0, 0.0] * 30)
    in_turns = one_seed.assign(seed=np.arange(60) % 3)
    assert estimate(in_turns, "accuracy").interval() == pytest.approx(estimate(one_seed, "accuracy").interval())


def right_or_wrong(scores, seed=0):
    numbers = np.arange(len(scores))
    return pd.DataFrame(
        {"dataset": "d", "document_id": numbers // 2, "question_id": numbers, "seed": seed, "accuracy": scores}
    )


def test_equal_differences_do_not_make_every_effect_detectable():
    few, many = (compare(*[right_or_wrong(np.ones(n))] * 2, "accuracy").detectable() for n in (20, 80))
    assert few > many > MARGIN


def test_none_right_of_six_gets_the_exact_binomial_interval():
    expected = stats.binomtest(0, 6).proportion_ci()
    assert estimate(right_or_wrong(np.zeros(6)), "accuracy").interval() == pytest.approx(expected)


@given(st.lists(st.tuples(*[st.sampled_from([0, 0.01, 0.5, 1])] * 2), min_size=1, max_size=12))
def test_an_interval_holds_its_value_and_never_leaves_its_range(pairs):
    first, second = (right_or_wrong(side).assign(pixel_ratio=side) for side in np.array(pairs, float).T)
    found = [(estimate(first, "accuracy"), 0, 1), (compare(first, second, "pixel_ratio"), -1, 1)]
    found += [(compare_ratio(first, second, "pixel_ratio"), -1, np.inf)] if second.pixel_ratio.any() else []
    for each, lowest, highest in found:
        low, high = each.interval()
        assert lowest <= low <= each.value + 1e-12 and each.value - 1e-12 <= high <= highest


@pytest.mark.parametrize("questions, back", [(140, 0), (190, 0), (260, 0), (500, 0), (500, 0.02)])
def test_a_true_effect_of_the_margin_is_called_negligible_at_most_seven_times_in_a_hundred(questions, back):
    """The hard case: the effect comes from a few answers that flip, and a sample may hold none of them."""
    rng = np.random.default_rng(0)
    verdicts = []
    for _ in range(150):
        flips = rng.choice([-1, 1, 0], questions, p=[MARGIN + back, back, 1 - MARGIN - 2 * back])
        sides = (right_or_wrong((flips != sign).astype(float)) for sign in (-1, 1))
        verdicts.append(difference("", *sides, "accuracy", expected=0).verdict())
    assert verdicts.count("negligible") <= 0.07 * len(verdicts)


def test_a_ratios_interval_holds_the_true_ratio_nineteen_times_in_twenty():
    rng = np.random.default_rng(0)

    def areas(mean):
        seeds = [
            right_or_wrong(np.zeros(40), seed).assign(
                pixel_ratio=mean * rng.gamma(16, 1 / 16) * rng.gamma(4, 1 / 4, 40)
            )
            for seed in range(3)
        ]
        return pd.concat(seeds)

    intervals = np.array([compare_ratio(areas(0.02), areas(0.2), "pixel_ratio").interval() for _ in range(200)])
    assert ((intervals[:, 0] > -0.9) | (intervals[:, 1] < -0.9)).mean() <= 0.07


def test_one_document_gives_the_whole_range():
    assert estimate(right_or_wrong(np.ones(2)), "accuracy").interval() == (0, 1)
