import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from docvxqa.core.errors import StudyError
from docvxqa.core.recipe import DEPARTURES, EVALUATION_ONLY, Recipe
from docvxqa.core.settings import ReaderSettings, TrainSettings
from docvxqa.experiment import prefetching, training
from docvxqa.experiment.priors import prior_lookup
from docvxqa.experiment.runs import load_run, new_run, save_run
from docvxqa.experiment.training import train
from hypothesis import given
from hypothesis import strategies as st
from vxqa.train import TERMS, Schedule, batch_at, steps_per_epoch

SETTINGS = TrainSettings(steps=6, batch_size=3, checks=3, save_every=3, ramp_steps=4, decay=True, clip_norm=0.5)
EVIDENCE = prior_lookup({}, "evidence")
# The switches of the query act on the priors, and are tested with them.
SWITCHES = [pair for name in DEPARTURES for pair in DEPARTURES[name].items() if "query" not in pair[0]]


def trained(examples, folder, recipe, settings=SETTINGS, prior_of=EVIDENCE):
    run = new_run(ReaderSettings(), recipe, 16, seed=0)
    train(run, settings, examples, examples[:2], prior_of, folder / "run.progress")
    return run


def one_step(run, examples, before=lambda optimiser: None, **settings):
    optimiser = training.new_optimiser(run, schedule := Schedule(1, **settings))
    before(optimiser)
    return next(training.take_steps(run, optimiser, [training.my_step(run, examples, 2)], EVIDENCE, schedule))


def same_weights(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


@pytest.mark.parametrize("name", ["corrected", "released"])
def test_a_stopped_run_ends_with_the_same_weights(examples, tmp_path, monkeypatch, name):
    unbroken = trained(examples, tmp_path / "a", Recipe(name=name))
    drawn = []

    def stop_at_fifth(step, *rest):
        drawn.append(step)
        if drawn == [0, 1, 2, 3, 4]:
            raise KeyboardInterrupt
        return batch_at(step, *rest)

    monkeypatch.setattr(training, "batch_at", stop_at_fifth)
    with pytest.raises(KeyboardInterrupt):
        trained(examples, tmp_path / "b", Recipe(name=name))
    resumed = trained(examples, tmp_path / "b", Recipe(name=name))
    assert drawn[5:] == [3, 4, 5]
    assert same_weights(unbroken.parts(), resumed.parts()) and unbroken.history == resumed.history


@pytest.mark.parametrize("encoder_frozen", [False, True])
@pytest.mark.parametrize("decoder_frozen", [False, True])
def test_frozen_parts_stay_and_the_others_move_and_are_stored(
    reader, examples, tmp_path, encoder_frozen, decoder_frozen
):
    recipe = Recipe(encoder_frozen=encoder_frozen, decoder_frozen=decoder_frozen)
    run = trained(examples, tmp_path, recipe, TrainSettings(steps=1, checks=1))
    assert same_weights(run.reader.encoder, reader.encoder) == encoder_frozen
    assert same_weights(run.reader.decoder, reader.decoder) == decoder_frozen
    save_run(run, tmp_path / "run.safetensors", ReaderSettings())
    assert same_weights(load_run(tmp_path / "run.safetensors").parts(), run.parts())


@pytest.fixture(scope="module")
def corrected(examples, tmp_path_factory):
    return trained(examples, tmp_path_factory.mktemp("corrected"), Recipe(), TrainSettings(steps=2, checks=1))


@pytest.mark.parametrize("field, value", SWITCHES)
def test_each_switch_alone_changes_training_unless_it_is_for_evaluation(examples, tmp_path, corrected, field, value):
    if field == "lower_case":  # which needs capitals to act on
        examples = [replace(example, answers=("AB",)) for example in examples]
        corrected = trained(examples, tmp_path, Recipe(), TrainSettings(steps=2, checks=1))
    run = trained(examples, tmp_path, Recipe().but(**{field: value}), TrainSettings(steps=2, checks=1))
    assert (run.history == corrected.history) == (field in EVALUATION_ONLY)


def test_decay_takes_the_first_step_whole_and_shortens_the_later_ones(examples, tmp_path):
    falling, constant = (
        [
            step["total"]
            for step in trained(examples, tmp_path, Recipe(), TrainSettings(steps=3, checks=1, decay=on)).history
        ]
        for on in (True, False)
    )
    assert falling[:2] == constant[:2] and falling[2] != constant[2]


def test_the_rates_ramp_up_and_then_decay():
    ramped, both = (Schedule(4, ramp_steps=2, decay=on) for on in (False, True))
    assert [ramped.share(step) for step in (1, 2, 3, 4)] == [0.5, 1, 1, 1]
    assert [both.share(step) for step in (1, 2, 3, 4)] == [0.5, 0.75, 0.5, 0.25]


def test_each_part_s_gradient_is_clipped_by_itself_and_a_short_one_is_left_whole(examples):
    def lengths(clip_norm):
        run, seen = new_run(ReaderSettings(), Recipe(), 16, seed=0), []

        def note(optimiser, *_):
            for group in optimiser.param_groups:
                seen.append(float(torch.nn.utils.get_total_norm([weight.grad for weight in group["params"]])))

        one_step(run, examples[:2], lambda optimiser: optimiser.register_step_pre_hook(note), clip_norm=clip_norm)
        return seen

    shorter, longer = sorted(lengths(None))
    between = (shorter + longer) / 2
    assert sorted(lengths(between)) == pytest.approx([shorter, between], rel=1e-4)


def test_clipping_does_not_shorten_the_gradients_that_the_released_code_keeps(examples):
    def kept(clip_norm):
        run = new_run(ReaderSettings(), Recipe(no_zero_grad=True), 16, seed=0)
        one_step(run, examples[:2], clip_norm=clip_norm)
        return torch.cat([weight.grad.flatten() for weight in run.head.parameters()])

    assert kept(None).norm() > 1e-3 and torch.equal(kept(1e-3), kept(None))


def test_a_frozen_encoder_is_checkpointed_too(examples):
    run, passes = new_run(ReaderSettings(gradient_checkpointing=True), Recipe(encoder_frozen=True), 16, seed=0), []
    run.reader.encoder.encoder.layer[0].attention.register_forward_pre_hook(lambda *_: passes.append(1))
    one_step(run, examples[:2])
    assert len(passes) == 3  # the whole page, the masked one, and that again for its gradient


def test_smaller_passes_give_the_same_losses(examples, tmp_path, corrected):
    run = trained(examples, tmp_path, Recipe(), TrainSettings(steps=2, checks=1, pass_size=2))
    np.testing.assert_allclose(*([step["total"] for step in r.history] for r in (run, corrected)), rtol=1e-3)


def test_the_weights_with_the_lowest_validation_loss_are_kept(examples, tmp_path):
    run = trained(examples, tmp_path, Recipe(), SETTINGS.model_copy(update={"reader_lr": 0.01, "head_lr": 0.3}))
    checks = [step["total"] for step in run.history if step["split"] == "validation"]
    with torch.no_grad():
        final = training.validation_losses(run, examples[:2], EVIDENCE, 3)["total"]
    assert len(set(checks)) == 3 and final == pytest.approx(min(checks))


def test_a_diverging_run_stops_with_a_remedy(examples, tmp_path):
    with pytest.raises(StudyError, match="no longer finite.*head_lr"):
        trained(examples, tmp_path, Recipe(), SETTINGS.model_copy(update={"head_lr": 1e30, "reader_lr": 1e30}))


@given(st.integers(1, 40), st.integers(1, 8), st.integers(0, 99), st.booleans())
def test_an_epoch_draws_no_example_twice_and_with_its_short_batch_draws_all(count, size, seed, short):
    steps = range(steps_per_epoch(count, size, short))
    drawn = [item for step in steps for item in batch_at(step, range(count), size, seed, short)]
    assert len(set(drawn)) == len(drawn) > count - (1 if short else size)


def test_the_released_optimiser_has_one_steady_rate_and_no_clipping():
    run = new_run(ReaderSettings(), Recipe(name="released"), 16, seed=0)
    assert training.schedule_of(run, SETTINGS, 99) == Schedule(6, SETTINGS.reader_lr, SETTINGS.reader_lr)
    assert training.schedule_of(run, TrainSettings(shared_lr=0.5, epochs=1), 11) == Schedule(3, 0.5, 0.5)


@pytest.mark.slow
def test_a_history_of_a_million_steps_is_saved_resumed_and_reopened(examples, tmp_path):
    run, path = new_run(ReaderSettings(), Recipe(), 16, seed=0), tmp_path / "run.progress"
    optimiser, sizes = training.new_optimiser(run, Schedule(1)), []
    for step in range(1, 10**6 + 1):
        run.losses.add("train", step, **dict.fromkeys(TERMS, 1 / step))
        if step in (10, 10**6):
            training.save_progress(path, run, optimiser, step)
            sizes.append(path.stat().st_size)
    assert sizes[1] - sizes[0] < 100
    with path.with_suffix(".losses").open("ab") as log:
        log.write(b"what a stop left behind")

    resumed = new_run(ReaderSettings(), Recipe(), 16, seed=0)
    train(resumed, TrainSettings(steps=10**6 + 2, epochs=10**7, save_every=1), examples, [], EVIDENCE, path)
    save_run(resumed, tmp_path / "run.safetensors", ReaderSettings())
    steps, totals = load_run(tmp_path / "run.safetensors").losses.tensor()[:, 1:3].T.numpy()
    assert np.array_equal(steps, np.arange(1, 10**6 + 3)) and np.array_equal(totals[:-2], 1 / steps[:-2])


def test_loaders_change_nothing(examples, tmp_path):
    runs = {loaders: new_run(ReaderSettings(), Recipe(), 16, seed=0) for loaders in (0, 2)}
    for loaders, run in runs.items():
        train(
            run, SETTINGS.model_copy(update={"pass_size": 2}), examples, [], EVIDENCE, tmp_path / f"{loaders}", loaders
        )
    assert same_weights(runs[0].parts(), runs[2].parts()) and runs[0].history == runs[2].history


ONE_STEP = """
import sys, torch
from docvxqa.core.settings import *
from docvxqa.data.generated import generated_examples
from docvxqa.experiment.priors import prior_lookup
from docvxqa.experiment.runs import new_run
from docvxqa.experiment.training import *
run, examples = new_run(ReaderSettings(), Recipe(name="released"), 16, seed=0), generated_examples("forms", "train", 6)
steps, schedule = [my_step(run, examples, 2)], Schedule(1)
next(take_steps(run, new_optimiser(run, schedule), steps, prior_lookup({}, "evidence"), schedule))
torch.save(run.head[1].running_mean, f"{sys.argv[1]}/{process().num_processes}-{process().process_index}")
"""


@pytest.mark.slow
def test_batch_norms_statistics_are_the_same_in_every_process_and_in_one(tmp_path):
    (script := tmp_path / "step.py").write_text(ONE_STEP)
    for launcher in ([], ["-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]):
        subprocess.run([sys.executable, *launcher, script, tmp_path], check=True)
    alone, first, second = (torch.load(tmp_path / name) for name in ("1-0", "2-0", "2-1"))
    assert alone.any() and torch.equal(first, second) and torch.allclose(alone, first, atol=1e-5)


def test_loaders_fork_on_linux_alone(reader, examples, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(prefetching, "DataLoader", None)
    ((batch,),) = prefetching.prefetched(reader, range(1), lambda _: [examples], loaders=2)
    assert batch.examples == examples
