"""Today's rivals, on generated pages, where the answer's place is known."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from docvxqa.experiment.evaluation import Selection, evaluate_batch
from docvxqa.experiment.own_explainers import from_function
from docvxqa.experiment.rivals import FUNCTIONS, occlusion
from docvxqa.recipes.selecting import Rules


@pytest.mark.parametrize("name, area", [("answer-lookup", 0.01), ("relative-attention", 0.1), ("occlusion", 0.25)])
def test_each_finds_the_models_answer_without_seeing_the_gold_one(reader, examples, name, area):
    explainer = from_function(FUNCTIONS[name], name, reader)
    batch = reader.prepare([replace(example, answers=("never said",)) for example in examples])
    rows = evaluate_batch(batch, explainer, {"base": (reader, [Selection(area=area)])}, Rules(), 50)
    assert pd.DataFrame(rows).answer_recall.mean() > 0.8


def test_occlusion_is_the_same_for_a_reader_that_gives_only_a_mean_loss(reader, examples):
    plain = SimpleNamespace(answer=reader.answer, answer_loss=reader.answer_loss, device=reader.device)
    (batched,), (one_by_one,) = (occlusion(reader.prepare(examples[:1]), own) for own in (reader, plain))
    np.testing.assert_allclose(batched, one_by_one, atol=1e-3)
    assert batched.max() > 1 and len(np.unique(batched)) <= 16
