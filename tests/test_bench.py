"""The benchmark's two sides do the same sums. Their speed is `make bench`'s business."""

import pytest
import tiny
from docvxqa.commands.bench import trials
from docvxqa.core.recipe import Recipe


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny.pix2struct(tmp_path_factory.mktemp("model"))


def test_both_training_steps_give_one_loss_and_gradient(model):
    baseline, ours = (trials.train_step(model, 64, side).output for side in (True, False))
    assert ours == pytest.approx(baseline, rel=1e-4) and ours[1] > 0


@pytest.mark.parametrize("name", ["released", "corrected"])
def test_both_sweeps_give_the_same_answers(model, name):
    baseline, ours = (trials.k_sweep(model, 256, side, Recipe(name=name)).output for side in (True, False))
    assert ours == baseline and len(ours) == 11 and any(ours)


def test_the_wait_for_data_is_measured_on_the_same_steps(model):
    baseline, ours = (trials.data_wait(model, 64, loaders, steps=2).output for loaders in (0, 1))
    assert ours == baseline and len(set(ours)) == 3


def test_a_large_data_set_opens_without_its_pages(tmp_path):
    assert trials.open_data(tmp_path, 4000).output == 4000
