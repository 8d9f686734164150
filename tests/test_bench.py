"""The benchmark's two sides do the same sums. Their speed is `make bench`'s business."""

import pytest
import tiny
from docvxqa.commands.bench import command, commands, trials
from docvxqa.core.errors import StudyError
from docvxqa.core.recipe import Recipe
from docvxqa.data.pages import open_document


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


def test_many_questions_are_answered_in_an_empty_folder(tmp_path):
    assert trials.many_questions(tmp_path, 24).output == 24


def test_a_group_replaces_its_own_lines_and_keeps_the_others(tmp_path):
    command.record(tmp_path / "bench.csv", [("a", 4, 2, "s", "old"), ("b", 6, 2, "s", "old")])
    table = command.record(tmp_path / "bench.csv", [("b", 8, 2, "s", "new")])
    assert table[["name", "ratio"]].to_numpy().tolist() == [["a", 2], ["b", 4]]


def test_a_large_data_set_opens_without_its_pages(tmp_path):
    assert trials.open_data(tmp_path, 4000).output == 4000


@pytest.mark.parametrize("kind", ["generated", "text", "scan"])
def test_a_timed_document_has_its_pages_and_only_one_kind_has_a_text_layer(tmp_path, kind):
    document = open_document(commands.document(tmp_path, kind, 3, seed=1)[0])
    assert document.count() == 3 and bool(document.view().known) == (kind == "text")
    assert document.page(1) != document.page(2)


def test_a_timed_command_that_fails_gives_no_time():
    with pytest.raises(StudyError, match="A timed command failed"):
        commands.seconds_for("false")
