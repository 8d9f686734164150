"""Hub models and real pages: `make test-real DATA=<folder>`."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from colpali_engine.models import ColIdefics3Processor
from conftest import ROOT, make, succeeded
from docvxqa import explain
from docvxqa.core.columns import ARM
from docvxqa.core.folders import WEIGHTS
from docvxqa.data.catalogue import load_data
from docvxqa.data.funsd import read_funsd
from docvxqa.experiment.evaluation import UNMASKED, Selection
from docvxqa.experiment.explainers import docvxqa, whole_page
from docvxqa.method.scoring import score
from docvxqa.models.colpali import tiled_maps
from docvxqa.models.finding import locate
from docvxqa.models.loading import load_prior, load_reader
from docvxqa.models.smolvlm import INSTRUCTION, picture_of
from docvxqa.store.profiles import load_settings
from docvxqa.store.rows import read_rows
from docvxqa.study.agreement import without_answers
from docvxqa.study.plan import Plan
from docvxqa.study.study import Study
from PIL import Image
from test_priors import on, token_numbers

from tools.samples import invoice

pytestmark = pytest.mark.real
SETTINGS = load_settings("smolvlm", ["reader.bf16=false"])


@pytest.fixture(scope="module")
def data(real_data):
    return load_data(load_settings("smolvlm", [f"data.root={real_data}", "data.sets.docvqa.test=80"]).data)


def test_smolvlm_answers_a_real_page_as_the_library_and_the_reference_do(data):
    reader, example = load_reader(SETTINGS.reader), data.test[0]
    (answer,) = reader.answer(batch := reader.prepare([example]))
    content = [{"type": "image"}, {"type": "text", "text": f"{example.question}\n{INSTRUCTION}"}]
    text = reader.processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
    inputs = reader.processor(
        text=text, images=[Image.fromarray(picture_of(batch, 0).cpu().numpy())], return_tensors="pt"
    )
    with torch.no_grad():
        tokens = reader.model.generate(**inputs.to(reader.device), max_new_tokens=20)[0, inputs.input_ids.shape[1] :]
    assert answer and answer == reader.processor.decode(tokens, skip_special_tokens=True).strip().removesuffix(".")
    reference = read_rows(ROOT / "outputs/reference/smolvlm/table1/rows.parquet").query("method == 'unmasked-base'")
    row = reference[reference.question_id == example.question_id]
    assert row.prediction.item() == without_answers(row.assign(prediction=answer)).prediction.item()


@pytest.mark.parametrize("run", ["smolvlm", "smolvlm-80"])
def test_the_split_is_the_references(data, run):
    reference = read_rows(ROOT / f"outputs/reference/{run}/table1/rows.parquet")
    assert set(reference.question_id) <= {example.question_id for example in data.test}
    assert not set(reference.document_id) & {example.document_id for example in data.train + data.validation}


def test_the_shipped_head_explains_the_sample_invoice():
    explanation = explain(ROOT / "samples/invoice.png", "What is the invoice number?")
    assert "20418" in explanation.answer and 0 < explanation.pixel_ratio < 1 and explanation.boxes


@pytest.mark.parametrize("size, shape", [((1000, 400), (8, 16)), ((400, 1000), (16, 8)), ((850, 1100), (16, 16))])
def test_colsmols_geometry_with_smolvlms_processor(size, shape):
    processor = ColIdefics3Processor.from_pretrained(locate(SETTINGS.reader.model).folder)
    processor.image_processor.size = {"longest_edge": 1024}
    numbers = token_numbers(tiled_maps, processor, Image.new("RGB", size))
    assert numbers.shape == shape and numbers[(0, 8) if shape[1] > 8 else (8, 0)] == 64


def test_the_ocr_prior_finds_a_meaning_not_a_spelling():
    (found,) = load_prior(SETTINGS.prior)(on(invoice()), ["lighting"])
    assert found[5:7, 1:4].max() == 1  # the desk lamp


@pytest.mark.parametrize("part, count", [("training_data", 1512), ("testing_data", 432)])
def test_no_funsd_question_has_two_answers_on_its_page(real_data, part, count):
    examples = read_funsd(real_data / "funsd", part)
    assert len(examples) == len({(example.page_id, example.question.lower()) for example in examples}) == count


def test_the_words_reader_answers_real_forms_as_the_library_does_and_was_not_tuned_on_them(real_data):
    settings = load_settings("words", [f"data.root={real_data}", "reader.bf16=false"])
    reader, data = load_reader(settings.reader), load_data(settings.data)
    answers = reader.answer(batch := reader.prepare(data.test[:40]))
    assert np.mean([score(e.answers, answer)[1] for e, answer in zip(batch.examples, answers, strict=True)]) >= 0.65
    ids = torch.cat([batch.pages[0].ids, torch.tensor(batch.questions[0])])[None].to(reader.device)
    assert answers[0] == reader.tokenizer.decode(
        reader.t5.model.generate(ids, max_new_tokens=40)[0], skip_special_tokens=True
    )
    tuned_on = set(json.loads((WEIGHTS / "words-adapter/tuning.json").read_bytes())["documents"])
    assert tuned_on and not tuned_on & {f"funsd/{e.document_id}" for e in data.validation + data.test}


def test_the_words_profiles_rows_agree_with_the_reference_on_40_questions(real_data, tmp_path):
    given = [f"data.root={real_data}", "reader.bf16=false", "run=shipped", "data.sets.funsd.test=40"]
    study = Study(Plan(load_settings("words", given), ROOT, tmp_path), "table1")
    run = study.run("S+M+TI", study.settings.recipe, 0)
    rows = [
        study.evaluate(whole_page("unmasked-base"), [UNMASKED]),
        study.evaluate(docvxqa(run), [Selection(area=0.05)]),
    ]
    reference = read_rows(ROOT / "outputs/reference/words/table1/rows.parquet")
    both = without_answers(pd.concat(rows)).merge(reference, on=[*ARM, "seed", "question_id"])
    assert len(both) == 80 and (both.prediction_x == both.prediction_y).mean() >= 0.95
    assert both.anls_x.mean() == pytest.approx(both.anls_y.mean(), abs=0.01)


def test_an_answer_has_signs_that_the_readers_tokenizer_lacks(tmp_path):
    page = tiny.pdf(
        tmp_path / "page.pdf", [["Laboratory report", "Patient: Łukasz Jaśko", "Lead: <0.2 mg", "Iron: 14 mg"]]
    )
    answers = [
        explain(page, question, profile="words").answer for question in ("Who is the patient?", "What is the lead?")
    ]
    assert answers == ["Łukasz Jaśko", "<0.2 mg"]


def test_the_words_profile_finds_a_receipt_among_others_and_answers_plain_questions(tmp_path):
    receipts = [
        [shop, f"Date: {day} March 2025", "Bread  2.10", "Milk  1.40", f"Total  {day}.50", "Thank you"]
        for day, shop in enumerate(["Alder Books", "Birch Market", "Cedar Foods"], 11)
    ]
    path = tiny.pdf(tmp_path / "receipts.pdf", receipts)
    found = explain(path, "What is the total at Birch Market?", profile="words", page_number=None)
    assert (found.page_number, found.answer) == (2, "12.50") and "12.50" in " ".join(found.text)
    assert explain(path, "What is the date?", profile="words").answer == "11 March 2025"


def test_the_shipped_words_run_evaluates_a_users_own_pictures_without_training(tmp_path):
    (tmp_path / "shop").mkdir()
    shutil.copy(ROOT / "samples/invoice.png", tmp_path / "shop")
    (tmp_path / "shop/questions.csv").write_text(
        "page,question,answer\ninvoice.png,What is the invoice number?,INV-20418\n"
    )
    succeeded(
        make("table1", "PROFILE=words", "SET=run=shipped data.sets.shop.test=40", f"DATA={tmp_path}", f"OUT={tmp_path}")
    )
    rows = read_rows(tmp_path / "words/table1/rows.parquet")
    assert rows.method.nunique() == 13 and rows[rows.method == "unmasked-base"].accuracy.tolist() == [1]
    assert not list(tmp_path.glob("words/*/runs"))
