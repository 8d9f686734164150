"""Hub models and real pages: `make test-real DATA=<folder>`."""

import json
import re
import shlex
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from colpali_engine.models import ColIdefics3Processor
from conftest import ROOT, run_study, succeeded
from docvxqa import explain
from docvxqa.commands.samples import invoice
from docvxqa.commands.words.papers import GOODS
from docvxqa.core.columns import ARM
from docvxqa.core.folders import WEIGHTS
from docvxqa.data.catalogue import load_data
from docvxqa.data.cord import read_receipts
from docvxqa.data.cord_source import CONTENT, content_of
from docvxqa.data.funsd import read_funsd
from docvxqa.experiment.explainers import docvxqa, whole_page
from docvxqa.models.finding import locate
from docvxqa.models.loading import load_prior, load_reader
from docvxqa.models.smolvlm import INSTRUCTION, picture_of
from docvxqa.store.profiles import load_settings
from docvxqa.store.rows import read_rows
from docvxqa.study.agreement import without_answers
from docvxqa.study.plan import Plan
from docvxqa.study.study import Study
from PIL import Image
from test_extending import PAGE
from test_priors import on, token_numbers
from vxqa.colpali import tiled_maps
from vxqa.evaluate import UNMASKED, Selection
from vxqa.scoring import score

pytestmark = pytest.mark.real
SETTINGS = load_settings("smolvlm", ["reader.bf16=false"])


@pytest.fixture(scope="module")
def data(real_data):
    return load_data(load_settings("smolvlm", [f"data.root={real_data}"]).data)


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


def test_the_split_is_the_references(data):
    reference = read_rows(ROOT / "outputs/reference/smolvlm/table1/rows.parquet")
    assert set(reference.question_id) == {example.question_id for example in data.test}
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
    given = [f"data.root={real_data}", "run=shipped", "data.sets.funsd.test=40"]
    study = Study(Plan(load_settings("words", given), ROOT, tmp_path), "table1")
    run = study.run("S+M+TI", study.settings.recipe, 0)
    rows = [
        study.evaluate(whole_page("unmasked-base"), [UNMASKED]),
        study.evaluate(docvxqa(run), [Selection(area=0.05)]),
    ]
    reference = read_rows(ROOT / "outputs/reference/words/table1/rows.parquet")
    both = without_answers(pd.concat(rows)).merge(reference, on=[*ARM, "seed", "question_id"])
    assert len(both) == 80 and (both.prediction_x == both.prediction_y).mean() >= 0.95
    if study.base().t5.dtype == torch.bfloat16:  # as in the reference. In another precision, a close answer may flip
        assert both.anls_x.mean() == pytest.approx(both.anls_y.mean(), abs=0.01)


def test_the_receipts_are_the_pinned_ones_and_no_part_meets_another(real_data):
    assert content_of(real_data / "cord/jsons") == CONTENT and len(read_receipts(real_data / "cord")) == 1000
    data = load_data(load_settings("receipts", [f"data.root={real_data}"]).data)
    parts = [{f"cord/{e.document_id}" for e in split} for split in (data.train, data.validation, data.test)]
    parts.append(set(json.loads((WEIGHTS / "receipts-adapter/tuning.json").read_bytes())["documents"]))
    assert all(parts) and sum(map(len, parts)) == len(set().union(*parts))


def test_the_shipped_receipts_run_gives_table_1_and_agrees_with_the_reference(real_data, tmp_path):
    given = ["PROFILE=receipts", "SET=run=shipped controls.questions=4", "QUESTIONS=4"]
    said = succeeded(run_study("table1", *given, f"DATA={real_data}", f"OUT={tmp_path}"))
    assert "table1: yes: the given run repeats" in said
    assert {"prior-said", "context-cite"} <= set(read_rows(tmp_path / "receipts/table1/rows.parquet").method)


def test_the_receipts_reader_reads_a_long_receipt_and_says_what_it_lacks(tmp_path):
    items = [f"{name.title()}      {number}.20" for number, name in enumerate(GOODS[:28], 1)]
    path = tiny.pdf(tmp_path / "receipt.pdf", [["Alder Market", *items, "Total      411.60", "Thank you"]])
    found, lacking = (explain(path, q, profile="receipts") for q in ("What is the total?", "What is the discount?"))
    assert found.answer == "411.60" and "411.60" in " ".join(found.text)
    assert (lacking.answer, lacking.boxes) == ("", []) and "No answer was found" in lacking.note
    absent = ("grand piano", "bicycle", "ferry ticket", "umbrella", "wall clock")
    assert [explain(path, f"What is the price of the {thing}?", profile="receipts").answer for thing in absent] == [
        ""
    ] * 5


def test_two_questions_about_a_sparse_page_get_different_boxes_by_default():
    questions = ("What is the invoice number?", "What is the total due?")
    number, total = (" ".join(explain(ROOT / "samples/invoice.png", q, profile="words").text) for q in questions)
    assert "INV-20418" in number and "$1,023.00" in total and "$1,023.00" not in number


def test_the_manuals_extractive_reader_runs_and_answers_only_from_what_it_is_shown(study_copy):
    (study_copy / "extractive.py").write_text(code := (ROOT / "samples/extractive.py").read_text("utf-8"))
    succeeded(run_study(*shlex.split(re.search(r"^make (.*extractive:.*)", PAGE, re.MULTILINE)[1]), folder=study_copy))
    assert len(read_rows(study_copy / "outputs/smoke/table5/rows.parquet"))
    exec(code, names := {})
    words = [("Total:", (0.1, 0.1, 0.3, 0.2)), ("12.50", (0.6, 0.1, 0.8, 0.2)), ("Tax:", (0.1, 0.7, 0.3, 0.8))]
    words.append(("1.10", (0.6, 0.7, 0.8, 0.8)))
    reader = names["Extractive"]()
    batch = reader.prepare([replace(on(invoice()), question="What is the total?", words=words)])
    lower_half = (torch.arange(256) >= 128).float()[None]
    (whole,), (masked,) = reader.answer(batch), reader.answer(batch, lower_half)
    assert "12.50" in whole and "1.10" in masked and "12.50" not in masked


def test_the_manuals_call_of_explain_finds_its_page():
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/explain.md").read_text("utf-8"), re.DOTALL)[1], names := {})
    assert names["explanation"].answer in " ".join(names["explanation"].text) != ""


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
        run_study(
            "table1", "PROFILE=words", "SET=run=shipped data.sets.shop.test=40", f"DATA={tmp_path}", f"OUT={tmp_path}"
        )
    )
    rows = read_rows(tmp_path / "words/table1/rows.parquet")
    assert rows.method.nunique() == 16 and rows[rows.method == "unmasked-base"].accuracy.tolist() == [1]
    assert not list(tmp_path.glob("words/*/runs"))
