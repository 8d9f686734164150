"""Every control can pass, and every control can fail."""

from dataclasses import replace

import pandas as pd
import pytest
import torch
from docvxqa.core.folders import WEIGHTS
from docvxqa.core.recipe import Recipe
from docvxqa.core.settings import PriorSettings, ReaderSettings, TrainSettings
from docvxqa.data.generated import generated_examples
from docvxqa.experiment.evaluation import Selection, evaluate_batch
from docvxqa.experiment.explainers import docvxqa
from docvxqa.experiment.priors import prior_lookup
from docvxqa.experiment.runs import load_run, new_run
from docvxqa.experiment.training import mean_losses, train
from docvxqa.experiment.warm_start import warm_up, warm_up_pages
from docvxqa.models.loading import load_prior, load_reader
from docvxqa.recipes.selecting import Rules

import controls
from tools.pretrain.checks import check_models

EVIDENCE = prior_lookup({}, "evidence")


def questions(split, count):
    return [example for name in ("forms", "invoices") for example in generated_examples(name, split, count)]


def failed(parts):
    table = controls.controls_table(parts if isinstance(parts, pd.DataFrame) else controls.parts_table(list(parts)))
    assert len(table)
    return set(table[~table.passed].id)


def rows_of(run, examples, selection):
    trials = {"trained": (run.reader, [selection])}
    return pd.DataFrame(evaluate_batch(run.reader.prepare(examples), docvxqa(run), trials, Rules(), 50))


@pytest.mark.parametrize(
    "reader_name, prior_name, expected",
    [
        (ReaderSettings().model, PriorSettings().model, set()),
        ("mini-reader", "mini-colpali", {"judge-evidence", "teacher"}),
    ],
)
def test_the_shipped_stand_ins_pass_and_the_first_ones_fail(reader_name, prior_name, expected):
    models = load_reader(ReaderSettings(model=reader_name)), load_prior(PriorSettings(model=prior_name))
    assert failed(check_models(*models, questions("test", 150))) == expected


def test_a_judge_that_needs_no_page_fails_two_controls(reader, monkeypatch):
    monkeypatch.setattr(reader, "answer", lambda batch, mask=None: [example.gold for example in batch.examples])
    checks = check_models(reader, load_prior(PriorSettings()), questions("test", 20))
    assert failed(checks) == {"judge-context", "judge-removed"}


@pytest.mark.parametrize("whole, expected", [(0.5, set()), (0.8, {"judge-evidence"}), (0.3, {"judge-context"})])
def test_on_real_pages_the_bounds_follow_the_whole_page_score(whole, expected):
    scores = dict.fromkeys(controls.VIEWS, 0.5) | {"whole": whole, "values": 0.25, "removed": 0.05}
    rows = pd.DataFrame({"dataset": "funsd", "view": list(scores), "anls": list(scores.values())})
    assert failed(controls.judge_parts(rows)) == expected


@pytest.mark.parametrize("warm, expected", [(True, set()), (False, {"learnable"})])
def test_on_the_first_reader_only_a_warm_start_learns_the_true_evidence(tmp_path, warm, expected):
    run, training = new_run(ReaderSettings(model="mini-reader"), Recipe(), 64, seed=0), questions("train", 800)
    settings = TrainSettings(steps=40, checks=1, head_lr=1e-3, reader_lr=1e-5)
    if warm:
        warm_up(run.head, warm_up_pages(run.reader, training, EVIDENCE), settings, seed=0)
    train(run, settings, training, [], EVIDENCE, tmp_path / "progress")
    rows = rows_of(run, questions("test", 50), Selection(area=controls.TENTH))
    assert failed(controls.learnable_parts(rows)) == expected


def test_a_few_cold_steps_have_not_converged(examples, tmp_path):
    losses = []
    for settings in (short := TrainSettings(steps=3, checks=1), short.twice_as_long()):
        run = new_run(ReaderSettings(), Recipe(), 64, seed=0)
        train(run, settings, questions("train", 20), examples, EVIDENCE, tmp_path / "progress")
        with torch.no_grad():
            losses.append(mean_losses(run, examples, EVIDENCE, 6)["total"])
    assert failed(controls.converged_parts({"forms": losses})) == {"converged"}
    assert failed(controls.converged_parts({"forms": (1.0, 0.96)})) == set()


@pytest.mark.parametrize(
    "damage, count, expected", [(True, 100, set()), (False, 100, {"sensitive"}), (True, 8, {"sensitive"})]
)
def test_damage_is_detected_if_it_is_there_and_the_documents_are_enough(damage, count, expected):
    run, examples = load_run(WEIGHTS / "runs/mini.safetensors"), questions("test", count)
    intact = rows_of(run, examples, headline := Selection(threshold=0.7, k=3))
    if damage:
        controls.damage_decoder(run.reader)
    rows = pd.concat([intact.assign(view="intact"), rows_of(run, examples, headline).assign(view="damaged")])
    assert failed(controls.sensitive_parts(rows)) == expected


def test_a_controls_line_is_its_weakest_part():
    part = controls.Part("teacher", "forms", "", 0.95, "≥", 0.9)
    parts = [replace(part, value=9, bound=2), part, replace(part, dataset="faded", value=1, bound=2)]
    table = controls.controls_table(controls.parts_table([*parts, replace(part, dataset="faded")]))
    assert table.to_numpy().tolist() == [["teacher", "forms", 0.95, 0.9, True], ["teacher", "faded", 1, 2, False]]
