from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from docvxqa.core.folders import WEIGHTS
from docvxqa.experiment import explainers
from docvxqa.experiment.runs import load_run
from hypothesis import given
from hypothesis import strategies as st
from vxqa.baselines import from_reader
from vxqa.evaluate import Rules, Selection, evaluate_batch, keep
from vxqa.grid import Grid
from vxqa.postprocess import components, equal_area, in_best_boxes
from vxqa.scoring import evidence_scores, score

from measures import what_was_said


@st.composite
def maps(draw):
    grid = Grid(draw(st.integers(2, 9)), draw(st.integers(1, 12)), draw(st.sampled_from([0.0, 0.1, 0.4])))
    rng, slots = np.random.default_rng(draw(st.integers(0, 999))), grid.rows * grid.cols + draw(st.integers(0, 5))
    return grid, rng.random(slots).round(1), rng.random(slots) < draw(st.floats(0, 1))


@given(maps(), st.floats(0.01, 0.99), st.none() | st.integers(1, 5))
def test_equal_area_is_met_to_the_nearest_patch_on_the_page(found, area, k):
    grid, values, ink = found
    kept = equal_area(values, ink, grid, area, k)
    assert kept.sum() == grid.page(kept).sum() == round(area * grid.page(kept).size)


@given(maps(), st.integers(1, 6))
def test_more_boxes_only_add_and_there_are_at_most_k(found, k):
    grid, values, kept = found
    fewer, more = (in_best_boxes(kept, values, grid, count) for count in (k, k + 1))
    assert not (fewer & ~more).any() and len(components(grid.page(fewer))[1]) <= k


@given(st.text(max_size=12), st.text(max_size=12))
def test_scores_are_symmetric_and_anls_is_zero_or_at_least_a_half(first, second):
    accuracy, anls = score([first], second)
    assert (accuracy, anls) == score([second], first) and accuracy == (anls == 1) and (anls == 0 or 0.5 <= anls <= 1)


def test_evidence_scores_by_hand(examples):
    example = replace(examples[0], answer_boxes=((0.5, 0.0, 1.0, 0.5),), context_boxes=((0.0, 0.0, 0.25, 0.5),))
    kept, values = np.array([0, 1, 1, 0, 0, 0, 0, 0], bool), np.array([1.0, 0, 0, 0, 0, 0, 0, 1])
    expected = {"answer_recall": 0.5, "context_recall": 0, "iou": 0.25, "pointing": 0.5}
    assert evidence_scores(example, Grid(2, 4), kept, values) == expected


@pytest.mark.parametrize("gold_answer_mask", [False, True])
def test_no_explainer_sees_the_gold_answer_unless_told_to(reader, examples, gold_answer_mask):
    run = load_run(WEIGHTS / "runs/mini.safetensors")
    run.recipe = run.recipe.but(gold_answer_mask=gold_answer_mask)
    batches = [reader.prepare(examples), reader.prepare([replace(e, answers=("$999",)) for e in examples])]
    others = [from_reader(name, reader) for name in ("raw-attention", "rollout", "grad-cam")]
    for explainer in [explainers.docvxqa(run), explainers.random(0), *others]:
        same = np.array_equal(*(explainer.maps(batch) for batch in batches))
        assert same != (gold_answer_mask and explainer.method == "docvxqa")


def test_rows_do_not_depend_on_batch_mates_or_other_selections(reader, examples):
    explainer, selections = (
        from_reader("raw-attention", reader),
        [Selection(area=0.05), Selection(threshold=0.1, k=2)],
    )

    def rows(some, chosen, per_pass):
        return evaluate_batch(reader.prepare(some), explainer, {"base": (reader, chosen)}, Rules(), per_pass)

    together = rows(examples, selections, 5)
    apart = [row for selection in selections for e in examples for row in rows([e], [selection], 1)]
    pd.testing.assert_frame_equal(pd.DataFrame(together), pd.DataFrame(apart), check_exact=True)
    assert {row["patch_budget"] for row in together} == {112}


def test_an_answer_survives_if_it_is_the_judges_own_even_when_both_are_wrong(reader, examples):
    batch = reader.prepare([replace(example, answers=("never said",)) for example in examples])
    trials = {"base": (reader, [Selection(cut=0.01), Selection(cut=0.01, remove=True)])}
    rows = evaluate_batch(batch, explainers.true_evidence(), trials, Rules(), 9)
    assert [row["survives"] for row in rows] == [1] * 6 + [0] * 6 and not any(row["accuracy"] for row in rows)


def test_a_wrong_answer_is_traced_to_its_field(examples):
    example, sheet = examples[-1], examples[-1].load_page.sheet
    other = next(entry for entry in sheet.entries if score([sheet.values[entry[0]][entry[1]]], example.gold)[1] == 0)
    mask = np.zeros(sheet.shape)
    mask[sheet.value_place(*other)] = 1
    grid = Grid(*sheet.shape)
    assert what_was_said(example, grid, sheet.values[other[0]][other[1]], mask) == ("another field", 1, 0)
    assert [what_was_said(example, grid, said, mask)[0] for said in (example.gold, example.gold + "x", "zzz")] == [
        "right",
        "misread",
        "unclear",
    ]


def test_a_selection_of_nothing_is_named_so_and_a_cut_takes_its_k():
    assert [Selection(**given).name for given in ({"area": 0}, {"cut": 0}, {})] == ["area=0", "cut=0", "unmasked"]
    values, rules = np.array([0.9, 0, 0.7, 0, 0.8]), Rules()
    kept = keep(Selection(cut=0.5, k=2), values, values, values > 0, Grid(1, 5), rules.threshold, rules)
    assert kept.tolist() == [True, False, False, False, True]
