"""The paper's profiles, with small random checkpoints of the real classes, on data in the official layouts.

test_rehearsal.py has `paper-docvqa`.
"""

import json
import warnings

import pandas as pd
import pytest
import tiny
from conftest import ROOT, make
from docvxqa.commands.bench.workload import FONT, reader_settings
from docvxqa.data.catalogue import load_data, published_splits
from docvxqa.models.loading import load_reader
from docvxqa.store.profiles import load_settings
from docvxqa.study.labels import describe_setup
from docvxqa.study.plan import Plan

SMALL = (
    "reader.max_patches=64 reader.max_answer_tokens=3 train.head_width=16 train.steps=2 train.checks=1 "
    "evaluate.thresholds=[0.7] evaluate.baseline_thresholds=[0.5] evaluate.areas=[0.25] evaluate.ks=[1,3] "
    "train.warm_steps=2 data.loaders=1 "
    "fidelity.areas=[0.1,0.25] fidelity.randomised=[1] fidelity.prior_weights=[5] fidelity.minimality_weights=[0.5]"
)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return tiny.pix2struct(folder / "reader"), tiny.colpali(folder / "prior")


def run_study(models, out, profile, data, *targets, more=""):
    settings = f"reader.model={models[0]} prior.model={models[1]} reader.font={FONT} {SMALL} {more}"
    result = make(*targets, f"PROFILE={profile}", f"DATA={data}", f"OUT={out}", f"SET={settings}", "QUESTIONS=5")
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.slow
def test_the_pfl_profile_runs_in_two_processes_on_the_public_layout_and_leaves_out_a_broken_page(models, tmp_path):
    data = tiny.pfl(tmp_path / "data", public=True)
    broken = load_data(load_settings("paper-pfl", [f"data.root={data}", "data.questions=5"]).data).train[0]
    broken.load_page.path.write_bytes(broken.load_page.path.read_bytes()[:900])
    more = "recipe=released fidelity.train=true"
    said = run_study(models, tmp_path, "paper-pfl", data, "fidelity", "repro", "PROCESSES=2", more=more)
    tiny.assert_every_notebook_ran(tmp_path / "paper-pfl", "pfl")
    assert f"Left out of training: {broken.load_page.path} is cut off" in said
    assert "no weights fine-tuned on PFL" in pd.read_csv(tmp_path / "paper-pfl/report/claims.csv").setup[0]


@pytest.mark.real
def test_every_notebook_on_real_docvqa_pages(models, tmp_path, real_data):
    run_study(models, tmp_path, "paper-docvqa", real_data, "fidelity", "repro", more="fidelity.train=true")
    tiny.assert_every_notebook_ran(tmp_path / "paper-docvqa", "docvqa")


def shared_documents(folder):
    """DocVQA's layout, in which training and validation pages share documents, with three questions to a page."""
    (folder / "docvqa/documents").mkdir(parents=True)
    for part, page in (("train", 1), ("val", 2)):
        entries = []
        for number in range(60):
            (folder / "docvqa" / (image := f"documents/{number // 3}_{page}.png")).touch()
            place = {"image": image, "ucsf_document_id": number // 3, "ucsf_document_page_no": page}
            entries.append({"questionId": f"{part}{number}", "question": "Why?", "answers": ["a"], **place})
        (folder / f"docvqa/{part}_v1.0_withQT.json").write_text(json.dumps({"data": entries}))
    return f"data.root={folder}"


def test_the_papers_profile_trains_on_the_official_questions_and_names_those_that_it_holds_out(tmp_path, models):
    given = [shared_documents(tmp_path), f"reader.model={models[0]}", f"prior.model={models[1]}"]
    plan = Plan(load_settings("paper-docvqa", [*given, "data.sets.docvqa.validation=5"]), ROOT, tmp_path)
    assert len(plan.data.validation) == 5 and "we hold 5 training questions out" in describe_setup(plan)
    assert {e.question_id for e in plan.data.train + plan.data.validation} == {f"train{n}" for n in range(60)}
    assert len(load_data(load_settings("paper-docvqa", [*given, "data.sets.docvqa.validation=0"]).data).train) == 60
    by_document = load_settings("paper-docvqa", [*given, "data.official_split=false"]).data
    assert published_splits("docvqa", by_document, True, notes := [])["train"] == []
    assert notes == ["docvqa: 60 training questions are left out, because their documents are tested on."]


def test_a_sample_of_the_released_evaluation_has_its_batches(tmp_path):
    settings = load_settings("paper-docvqa", [shared_documents(tmp_path), "recipe=released", "data.questions=25"])
    data = Plan(settings.model_copy(update={"run": "given"}), ROOT, tmp_path).data
    numbers = [int(example.question_id.removeprefix("val")) for example in data.in_file_order(data.test)]
    assert numbers[0] % 20 == 0 and numbers[:20] == list(range(numbers[0], numbers[0] + 20)) and len(numbers) == 25


def test_the_released_recipe_trains_one_run_in_single_precision():
    corrected, released = (load_settings("paper-docvqa", [f"recipe={name}"]) for name in ("corrected", "released"))
    assert (corrected.reader.bf16, released.reader.bf16, released.train.objectives) == (True, False, ["S+M+TI"])


def test_checkpointing_of_gradients_warns_of_nothing(models):
    with warnings.catch_warnings(action="error", category=FutureWarning):
        reader = load_reader(reader_settings(models[0], 64, 3, gradient_checkpointing=True))
    assert reader.encoder.is_activation_checkpointing
