import pytest
import torch
from docvxqa.core.recipe import Recipe
from docvxqa.core.settings import ReaderSettings, TrainSettings
from docvxqa.experiment.priors import prior_lookup
from docvxqa.experiment.runs import new_run
from docvxqa.experiment.training import train

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]


@pytest.mark.parametrize("recipe", ["corrected", "released"])
def test_the_reader_answers_and_trains_on_the_gpu_in_bf16(examples, tmp_path, recipe):
    run = new_run(ReaderSettings(bf16=True, gradient_checkpointing=True), Recipe(name=recipe), 16, seed=0)
    answers = run.reader.answer(run.reader.prepare(examples))
    assert run.reader.device.type == "cuda" and sum(a == e.gold for a, e in zip(answers, examples, strict=True)) >= 5
    train(run, TrainSettings(steps=4, save_every=2), examples, examples, prior_lookup({}, "evidence"), tmp_path / "p")
    assert all(weight.isfinite().all() for weight in run.parts().parameters())
