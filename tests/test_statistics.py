"""Do the intervals hold their level? Simulated studies, in which the truth is known."""

import numpy as np
import pandas as pd
import pytest
from docvxqa.analysis.statistics import compare, estimate
from scipy import stats

DOCUMENTS, STUDIES = 40, 400


def arm(rng, seeds, difficulty, seed_luck, effect=0.0):
    """Two questions a document. A score has a part for its document, one for its seed, and one of its own."""
    document, question, seed = np.indices((DOCUMENTS, 2, len(seeds))).reshape(3, -1)
    score = effect + difficulty[document] + rng.normal(0, seed_luck, len(seeds))[seed] + rng.normal(0, 0.2, len(seed))
    identity = {"document_id": document, "question_id": 2 * document + question, "seed": np.take(seeds, seed)}
    return pd.DataFrame({"dataset": "d", **identity, "anls": score})


def simulated(seeds, other_seeds, seed_luck, document_luck, effect=0.0, studies=STUDIES):
    rng = np.random.default_rng(0)
    for _ in range(studies):
        difficulty = rng.normal(0, 0.3, DOCUMENTS)
        first = arm(rng, seeds, difficulty + rng.normal(0, document_luck, DOCUMENTS), seed_luck, effect)
        yield compare(first, arm(rng, other_seeds, difficulty, seed_luck * (min(other_seeds) >= 0)), "anls")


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
    expected = stats.ttest_1samp(rows.groupby("document_id").anls.mean(), 0).confidence_interval()
    assert estimate(rows, "anls").interval() == pytest.approx(expected)


@pytest.fixture
def rows():
    return arm(np.random.default_rng(0), range(3), np.zeros(DOCUMENTS), 0)


def test_where_only_seeds_differ_it_is_scipys_t_interval_over_seeds(rows):
    shifts = {0: 0.2, 1: 0.2, 2: -0.1}
    effect = compare(rows.assign(anls=rows.anls + rows.seed.map(shifts)), rows, "anls")
    assert effect.interval() == pytest.approx(stats.ttest_1samp(list(shifts.values()), 0).confidence_interval())
    assert effect.seed_spread == pytest.approx(0.03**0.5)
    assert effect.interval(comparisons=10)[0] < effect.interval()[0]


def test_seeds_that_only_one_side_has_count(rows):
    first, second = rows.assign(anls=rows.seed * 0.3), rows[rows.seed == 0].assign(anls=0.0)
    assert compare(first, second, "anls").value == pytest.approx(0.3) == -compare(second, first, "anls").value


def test_equal_differences_do_not_make_every_effect_detectable(rows):
    few, many = (compare(some, some, "anls").detectable() for some in (rows[rows.document_id < 20], rows))
    assert few > many > 0.1


def test_one_document_gives_no_interval(rows):
    assert estimate(rows[rows.document_id == 0], "anls").interval() == (-np.inf, np.inf)
