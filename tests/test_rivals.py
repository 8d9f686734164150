"""Today's rivals, on generated pages, where the answer's place is known."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from docvxqa.core.settings import RIVALS, PriorSettings
from docvxqa.data.words import words_of
from docvxqa.experiment.context_cite import SUBSETS, context_cite, lasso, logits_per_token
from docvxqa.experiment.rivals import answer_lookup, occlusion, relative_attention, rival_functions
from docvxqa.experiment.user_explainers import from_function
from vxqa.evaluate import Rules, Selection, evaluate_batch


@pytest.mark.parametrize("name", RIVALS)
def test_each_finds_the_models_answer_without_seeing_the_gold_one(reader, examples, name):
    area = {"answer-lookup": 0.01, "occlusion": 0.25}.get(name, 0.1)
    explainer = from_function(rival_functions(PriorSettings())[name], name, reader)
    batch = reader.prepare([replace(example, answers=("never said",)) for example in examples])
    rows = evaluate_batch(batch, explainer, {"base": (reader, [Selection(area=area)])}, Rules(), 50)
    assert pd.DataFrame(rows).answer_recall.mean() > 0.8


def test_the_look_up_keeps_the_answer_then_its_line_then_the_rest(reader, examples):
    batch = reader.prepare(examples)
    for example, grid, values in zip(examples, batch.grids, answer_lookup(batch, reader), strict=True):
        answer, ink = (grid.coverage(boxes) > 0 for boxes in (example.answer_boxes, [w.box for w in words_of(example)]))
        line = answer.any(1, keepdims=True) & ink
        assert values[answer].min() > values[~answer].max() and values[line].min() > values[~line].max()


def test_occlusion_is_the_same_for_a_reader_that_gives_only_a_mean_loss(reader, examples):
    plain = SimpleNamespace(answer=reader.answer, answer_loss=reader.answer_loss, device=reader.device)
    (batched,), (one_by_one,) = (occlusion(reader.prepare(examples[:1]), own) for own in (reader, plain))
    np.testing.assert_allclose(batched, one_by_one, atol=1e-3)
    assert batched.max() > 1 and len(np.unique(batched)) <= 16


def test_relative_attention_is_read_before_the_first_token_whatever_the_model_goes_on_to_say(
    reader, examples, monkeypatch
):
    batch = reader.prepare(examples[:2])
    before = list(relative_attention(batch, reader))
    monkeypatch.setattr(reader, "generate", lambda states, bias: ["999"] * len(states))
    np.testing.assert_equal(list(relative_attention(batch, reader)), before)


def test_the_sparse_fit_finds_the_few_phrases_that_matter():
    shown = (np.random.default_rng(0).random((32, 12)) < 0.5).astype(float)
    weights = lasso(shown, 3 * shown[:, 2] - 2 * shown[:, 7] + 1)
    np.testing.assert_allclose(weights, 3 * np.eye(12)[2] - 2 * np.eye(12)[7], atol=0.07)


def test_context_cite_fits_the_whole_answers_log_odds_for_each_token():
    assert logits_per_token(-np.log([0.5]), tokens=2) == pytest.approx(np.log(0.25 / 0.75) / 2)


def test_context_cite_never_shows_a_hidden_phrase_through_a_patch_that_it_shares(reader, examples, monkeypatch):
    sharing = [("far", (0.1, 0.5, 0.11, 0.505)), ("near", (0.1, 0.51, 0.11, 0.515))]
    batch, shown = reader.prepare([replace(examples[0], words=sharing)]), []
    monkeypatch.setattr(reader, "answer_losses", lambda _, __, masks: shown.extend(masks) or torch.ones(len(masks)))
    next(context_cite(batch, reader))
    shared = batch.grids[0].coverage([sharing[0][1]]) * batch.grids[0].coverage([sharing[1][1]]) > 0
    visible = np.mean([batch.grids[0].page(mask)[shared].item() for mask in shown])
    assert len(shown) == SUBSETS == 64 and 0.1 < visible < 0.4  # only when both are shown
