"""Every control can pass, and every control can fail."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from docvxqa.analysis import controls
from docvxqa.commands.pretrain.checks import check_models
from docvxqa.core.folders import WEIGHTS
from docvxqa.core.recipe import Recipe
from docvxqa.core.settings import PriorSettings, ReaderSettings, TrainSettings
from docvxqa.data.generated import generated_examples
from docvxqa.experiment.copying import copy_prior
from docvxqa.experiment.explainers import docvxqa
from docvxqa.experiment.priors import prior_lookup
from docvxqa.experiment.runs import load_run, new_run
from docvxqa.experiment.training import train
from docvxqa.models.loading import load_prior, load_reader
from docvxqa.study import probes
from test_verdicts import made_up
from vxqa.evaluate import Rules, Selection, evaluate_batch
from vxqa.train import TERMS

EVIDENCE = prior_lookup({}, "evidence")


def questions(split, count):
    return [example for name in ("forms", "invoices") for example in generated_examples(name, split, count)]


def failed(parts, control=None):
    table = controls.controls_table(controls.parts_table(parts.assign(control=control)) if control else parts)
    assert len(table)
    return set(table[table.passed.eq(False).fillna(False)].id)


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
    assert failed(check_models(*models, questions("test", 150))) - {"judge-giveaway"} == expected  # both are lax


def test_a_judge_that_needs_no_page_fails_two_controls(reader, monkeypatch):
    monkeypatch.setattr(reader, "answer", lambda batch, mask=None: [example.gold for example in batch.examples])
    checks = check_models(reader, load_prior(PriorSettings()), questions("test", 20))
    assert failed(checks) == {"judge-context", "judge-removed", "judge-giveaway"}


@pytest.mark.parametrize("whole, expected", [(0.5, set()), (0.8, {"judge-evidence"}), (0.3, {"judge-context"})])
def test_on_real_pages_the_bounds_follow_the_whole_page_score(whole, expected):
    scores = dict.fromkeys(probes.VIEWS, 0.5) | {"whole": whole, "values": 0.25, "removed": 0.05}
    rows = pd.concat(made_up(view=view).assign(anls=score) for view, score in scores.items())
    assert failed(rows, "judge") == expected


@pytest.mark.parametrize("strict, alone, passed", [(True, 0.3, True), (True, 0.5, False), (False, 0.8, None)])
def test_a_strict_judge_fails_if_the_answer_alone_scores_over_half_and_another_is_only_reported(strict, alone, passed):
    views = [made_up(view=view, control="judge").assign(anls=s) for view, s in {"whole": 0.8, "answer": alone}.items()]
    line = controls.parts_table(pd.concat(views).assign(strict=strict)).set_index("id").loc["judge-giveaway"]
    assert line.value == pytest.approx(alone) and (None if pd.isna(line.passed) else line.passed) == passed


@pytest.mark.parametrize("copies, expected", [(True, set()), (False, {"learnable"})])
def test_on_the_first_reader_a_copy_learns_the_true_evidence_and_a_short_run_does_not(tmp_path, copies, expected):
    run, training = new_run(ReaderSettings(model="mini-reader"), Recipe(), 64, seed=0), questions("train", 800)
    settings = TrainSettings(steps=40, checks=1, head_lr=1e-3, reader_lr=1e-5)
    if copies:
        copy_prior(run, settings, training, EVIDENCE)
    train(run, settings, training, [], EVIDENCE, tmp_path / "progress")
    rows = rows_of(run, questions("test", 50), Selection(area=0.1))
    assert failed(rows, "learnable") == expected


@pytest.mark.parametrize(
    "change, luck, expected",
    [(0.21, 0, {"converged"}), (-0.21, 0, {"converged"}), (0.01, 0, set()), (0.031, 0.02, set())],
)
def test_converged_fails_either_way_and_only_when_its_interval_lies_beyond_the_margin(change, luck, expected):
    halfway = made_up(setting="cut=0.5", seeds=range(5), objective="S+M", view="halfway")
    end = halfway.assign(view="end", accuracy=halfway.accuracy + change + luck * (halfway.seed - 2))
    assert failed(pd.concat([halfway, end]), "converged") == expected


def test_a_run_keeps_its_weights_from_half_time(examples, tmp_path):
    runs = [new_run(ReaderSettings(), Recipe(), 16, seed=0) for _ in range(2)]
    for run, steps in zip(runs, (2, 4), strict=True):
        train(run, TrainSettings(steps=steps, checks=1), examples, [], EVIDENCE, tmp_path / "progress")
    assert runs[1].moments["halfway"]["head.0.weight"].equal(runs[0].head[0].weight)
    assert not runs[1].head[0].weight.equal(runs[0].head[0].weight)


def test_the_last_weights_are_kept_where_the_halfway_ones_are_the_best(examples, tmp_path, monkeypatch):
    losses = iter([1.0, 2.0])
    monkeypatch.setattr("docvxqa.experiment.training.validation_losses", lambda *_: dict.fromkeys(TERMS, next(losses)))
    run = new_run(ReaderSettings(), Recipe(), 16, seed=0)
    train(run, TrainSettings(steps=2, checks=2), examples, examples, EVIDENCE, tmp_path / "progress")
    halfway, last = (run.moments[moment]["head.0.weight"] for moment in ("halfway", "last"))
    assert run.head[0].weight.equal(halfway) and not last.equal(halfway)


@pytest.mark.parametrize("damage, expected", [(True, set()), (False, {"sensitive"})])
def test_damage_is_detected_if_it_is_there(damage, expected):
    run, examples = load_run(WEIGHTS / "runs/mini.safetensors"), generated_examples("invoices", "test", 140)
    intact = rows_of(run, examples, kept := Selection(area=0.02))
    if damage:
        probes.damage_decoder(run.reader)
    rows = pd.concat([intact.assign(view="intact"), rows_of(run, examples, kept).assign(view="damaged")])
    assert failed(rows, "sensitive") == expected


def test_a_control_with_nothing_to_measure_does_not_pass(examples):
    unlabelled = replace(examples[0], value_boxes=(), label_boxes=())
    views = [view for view in probes.VIEWS if probes.can_show(view, unlabelled)]
    parts = controls.parts_table(pd.concat(made_up(view=view, control="judge") for view in views))
    assert set(parts.id) == {"judge-evidence", "judge-removed", "judge-giveaway"}
    assert all(probes.can_show(view, examples[0]) for view in probes.VIEWS)


def test_a_control_on_the_wrong_side_of_its_bound_never_passes_however_wide_its_interval():
    rows = made_up(documents=1, seeds=[-1], control="teacher", labels_touched=0.0, on_labels=1.0, on_rivals=0.1)
    (line,) = controls.controls_table(controls.parts_table(rows)).itertuples()
    assert (line.value, line.bound) == (0, 0.9) and line.high > 0.9 and pd.isna(line.passed)


def test_a_controls_line_is_its_weakest_part():
    lines = [("forms", 9, 2, True), ("forms", 0.95, 0.9, True), ("faded", 0.95, 0.9, True), ("faded", 1, 2, False)]
    parts = pd.DataFrame(lines, columns=["dataset", "value", "bound", "passed"])
    table = controls.controls_table(parts.assign(id="teacher", objective="", relation="≥", low=0, high=0))
    assert table[["dataset", "value"]].to_numpy().tolist() == [["forms", 0.95], ["faded", 1]]


@pytest.mark.parametrize("leader", ["docvxqa", "rollout"])
@pytest.mark.parametrize(
    "best, held, chosen, has_room",
    [
        ((0.5, 0.8, 0.89), (1, 1, 1), [0.01, 0.1], True),
        ((0.5, 0.8, 0.89), (0.5, 1, 1), [0.1], True),
        ((0.5, 0.89, 0.9), (0.5, 1, 1), [0.1], False),
    ],
)
def test_a_deciding_area_holds_the_evidence_and_has_room_whoever_leads(leader, best, held, chosen, has_room):
    areas = [0.01, 0.1, 0.25]
    lines = [{"method": "unmasked-base", "anls": 0.9}]
    for area, score, recall in zip(areas, best, held, strict=True):
        lines += [{"area": area, "method": m, "anls": score if m == leader else 0.2} for m in ("docvxqa", "rollout")]
        lines.append({"area": area, "method": "evidence", "answer_recall": 1, "context_recall": recall})
    room = controls.room_table(pd.DataFrame(lines).assign(dataset="d"), areas)
    assert np.array(areas)[room.deciding].tolist() == chosen and room.has_room.any() == has_room
