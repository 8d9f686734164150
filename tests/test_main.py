"""The default study: its pages, its two models, and its stages at a small size."""

from random import Random

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, run_study, succeeded
from docvxqa.analysis import MATCHED_TO_MASK
from docvxqa.commands.pretrain.checks import check_models
from docvxqa.commands.pretrain.practice import practice_example
from docvxqa.commands.pretrain.reader import hints
from docvxqa.data import typeset
from docvxqa.data.catalogue import load_data
from docvxqa.data.generated import rearranged
from docvxqa.data.receipts import generated_receipts
from docvxqa.data.words import holds, words_of
from docvxqa.experiment.rivals import attention_row
from docvxqa.models.loading import load_prior, load_reader
from docvxqa.store.profiles import load_settings
from docvxqa.store.rows import read_rows
from hypothesis import given
from hypothesis import strategies as st
from vxqa.example import SPLITS
from vxqa.released.evaluation import first_token_attention

MAIN = load_settings("main", ["reader.bf16=false"])
RECEIPTS = generated_receipts("validation", 200)
WORDS = st.builds(typeset.Printed, st.text("abc,1", min_size=1, max_size=20), st.floats(0, 1))


@pytest.fixture(scope="module")
def model():
    return load_reader(MAIN.reader)


def text_in(example, boxes):
    return " ".join(word.text for box in boxes for word in words_of(example) if holds(box, word))


@given(st.lists(st.lists(WORDS, min_size=1, max_size=9), min_size=1, max_size=4))
def test_typesetting_keeps_every_word_and_gives_it_patches_of_its_own(lines):
    page = typeset.set_lines(lines)
    assert [word.text for word in page.placed] == [word.text for line in lines for word in line]
    patches = [(row, col + i) for text, row, col in page.placed for i in range(typeset.width_of(text))]
    assert len(set(patches)) == len(patches) and all(0 <= col < typeset.COLUMNS for _, col in patches)


def test_no_receipt_is_in_two_splits():
    pages = [example.load_page.typeset for split in SPLITS for example in generated_receipts(split, 200)]
    assert len(set(pages)) == len(pages)


def test_the_evidence_can_be_moved_and_swapped():
    for example in RECEIPTS:
        moved, swapped = rearranged(example, "move"), rearranged(example, "swap")
        assert moved.gold == example.gold != swapped.gold and moved.answer_boxes != example.answer_boxes
        assert all(text_in(each, each.answer_boxes) == each.gold for each in (example, moved, swapped))
        assert len({text_in(each, each.context_boxes) for each in (example, moved, swapped)}) == 1


def test_a_hint_knows_the_page_and_the_questions_words_and_marks_no_label_that_they_lack():
    examples = (practice_example(Random(seed)) for seed in range(500))
    example = next(e for e in examples if text_in(e, e.context_boxes) == "TUNAI")
    lines = example.load_page.typeset.lines()
    row = 2 + round(example.answer_boxes[0][1] * len(lines))
    marks = hints(example.question, lines, np.ones((len(lines) + 2) * 7, bool))[7 * row : 7 * row + 7, -2:]
    assert marks.max() == 0


def test_the_shipped_models_pass_their_controls_and_the_judge_is_strict(model):
    parts = check_models(model, load_prior(MAIN.prior), RECEIPTS).set_index("part")
    assert parts.passed.all() and parts.value["whole"] >= 0.9 and parts.value["answer"] <= 0.25


def test_attention_with_its_row_lifts_the_whole_row_of_its_peak(model):
    batch = model.prepare(RECEIPTS[:3])
    for grid, slots, found in zip(
        batch.grids, first_token_attention(model, batch), attention_row(batch, model), strict=True
    ):
        attention = grid.page(slots)
        assert np.allclose(found - attention, attention.max(1)[:, None]) and found.argmax() == attention.argmax()


def test_the_default_study_runs_from_the_priors_to_the_report(study_copy):
    sizes = "train.steps=2 train.warm_steps=2 train.seeds=[0] evaluate.ks=[1,3] evaluate.areas=[0.1]"
    fidelity = "fidelity.randomised=[1] fidelity.train=false fidelity.areas=[0.1]"
    given = f"SET={sizes} {fidelity} discrepancies.train=none evaluate.rivals=[attention-row]"
    said = succeeded(run_study("fidelity", "repro", "QUESTIONS=6", given, folder=study_copy))
    assert "Profile main." in said and "beside the paper's PFL-DocVQA" in said and "this takes about" in said
    assert {"move", "swap"} <= set(read_rows(study_copy / "outputs/main/fidelity/causal/rows.parquet").test)
    assert "table1: not compared: it was trained differently" in said  # so the shipped summary was found


def test_the_shipped_run_repeats_the_references_answers(study_copy):
    given = "SET=run=shipped evaluate.rivals=[attention-row] data.sets.generated-receipts.test=20"
    assert "table1: yes: the given run repeats" in succeeded(run_study("table1", given, folder=study_copy))


@pytest.mark.parametrize("profile", ["main"])
def test_under_the_papers_protocol_no_row_wins_by_keeping_more(profile):
    rows = read_rows(ROOT / "outputs/reference" / profile / "table1/rows.parquet")
    matched = rows[rows.setting == MATCHED_TO_MASK].groupby("method").pixel_ratio.mean()
    assert len(matched) == 5 and (matched / rows[rows.is_headline].pixel_ratio.mean()).between(0.85, 1.15).all()


@pytest.mark.real
def test_the_model_reads_real_receipts_and_is_tested_on_questions_that_were_never_scored(real_data):
    sizes = f"data.root={real_data}", "data.sets.cord-typeset.validation=null", "reader.bf16=false"
    settings = load_settings("main-cord", sizes)
    data, reader = load_data(settings.data), load_reader(settings.reader)
    said = reader.answer(reader.prepare(data.validation))
    assert np.mean([answer.lower() == e.gold.lower() for answer, e in zip(said, data.validation, strict=True)]) >= 0.8
    scored = pd.concat(map(read_rows, ROOT.glob("outputs/reference/receipts/*/rows.parquet"))).question_id
    assert (
        len({e.document_id for e in data.test}) == len(data.test)
        and not scored.isin([e.question_id for e in data.test]).any()
    )
