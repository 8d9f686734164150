"""The words reader, on a small random T5. test_real.py has the tuned one."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import tiny
import torch
from docvxqa.core.errors import StudyError
from docvxqa.core.recipe import Recipe
from docvxqa.core.settings import ReaderSettings, TrainSettings
from docvxqa.data.lines import in_lines
from docvxqa.experiment.priors import prior_lookup
from docvxqa.experiment.runs import load_run, new_run, save_run
from docvxqa.experiment.training import train
from docvxqa.models.loading import load_reader
from docvxqa.models.spelling import as_on_page
from docvxqa.models.word_pages import MOST_TOKENS, word_page
from docvxqa.store.memo import forgetting
from docvxqa.store.profiles import load_settings
from docvxqa.study.plan import Plan
from docvxqa.study.study import Study
from hypothesis import given
from hypothesis import strategies as st
from vxqa.example import Word
from vxqa.postprocess import inked


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    model = str(tiny.t5(tmp_path_factory.mktemp("t5")))
    return ReaderSettings(kind="words", model=model, max_patches=49, max_answer_tokens=6)


@pytest.fixture(scope="module")
def words(settings):
    return load_reader(settings)


def by_the_library(reader, page, question, kept_words, answer):
    """Every token stays in its place, and the hidden ones only lose their attention."""
    inputs = {
        "input_ids": torch.cat([page.ids, torch.tensor(question)])[None],
        "attention_mask": torch.cat([kept_words[page.owners], torch.ones(len(question))]).long()[None],
    }
    said = reader.t5.model.generate(**inputs, max_new_tokens=6, do_sample=False)[0]
    loss = reader.t5.model(**inputs, labels=torch.tensor(reader.labels([answer]))).loss
    return reader.tokenizer.decode(said, skip_special_tokens=True), loss


@pytest.mark.parametrize("share", [0.0, 0.4, 1.0])
def test_training_and_evaluation_both_give_what_hiding_words_in_place_gives(words, examples, share):
    one_a_patch = [
        Word(f"w{i}", ((i % 7 + 0.1) / 7, (i // 7 + 0.1) / 7, (i % 7 + 0.9) / 7, (i // 7 + 0.9) / 7)) for i in range(49)
    ]
    batch = words.prepare([replace(examples[0], words=tuple(one_a_patch[:count])) for count in (49, 20)])
    mask, answers = (torch.rand(2, 49, generator=torch.manual_seed(0)) < share).float(), ["ab", "c"]
    trained = words.answer_losses(batch, answers, mask.clone().requires_grad_())
    with torch.no_grad():
        evaluated = words.answer_losses(batch, answers, mask)
        said, losses = zip(
            *map(partial(by_the_library, words), batch.pages, batch.questions, mask, answers), strict=True
        )
    assert words.answer(batch, mask) == list(said)
    torch.testing.assert_close((trained.detach(), evaluated), (torch.stack(losses),) * 2)


def test_a_soft_mask_tends_to_the_hard_one_and_has_a_gradient(words, examples):
    batch, answers = words.prepare(examples), [example.gold for example in examples]
    hard = (torch.rand(6, 49, generator=torch.manual_seed(0)) < 0.5).float()
    soft = hard.clamp(1e-6, 1 - 1e-6).requires_grad_()
    losses = words.answer_losses(batch, answers, soft)
    torch.testing.assert_close(losses, words.answer_losses(batch, answers, hard), atol=1e-4, rtol=0)
    (gradient,) = torch.autograd.grad(losses.sum(), soft)
    assert gradient.isfinite().all() and gradient.any() and not gradient[batch.pixels[..., 1] == 0].any()


def test_batch_mates_change_nothing_and_maps_lie_on_the_words(words, examples):
    batch = words.prepare([*examples, replace(examples[0], words=())])
    with torch.no_grad(), forgetting():
        together, alone = words.look(batch), words.look(batch.pick([3]))
        torch.testing.assert_close(together.features[3], alone.features[0], atol=1e-4, rtol=0)
        assert together.answers[3] == alone.answers[0] and together.features.isfinite().all()
        for values in (together.attention, words.rollout(batch)):
            assert np.array_equal(values > 0, inked(batch.pixels))
        assert words.grad_cam(batch).any()


def test_passes_are_remembered_until_the_weights_change(settings, examples, tmp_path):
    first, second = (load_reader(settings, tmp_path) for _ in range(2))
    batch, calls = first.prepare(examples[:2]), []
    second.t5.model.lm_head.register_forward_hook(lambda *_: calls.append(1))
    with torch.no_grad():
        before = first.look(batch).features
        assert torch.equal(second.look(batch).features, before) and not calls
        next(second.encoder.parameters()).add_(0.1)
        assert not torch.equal(second.look(batch).features, before)


@pytest.mark.parametrize("decoder_frozen", [True, False])
def test_mask_training_moves_the_adapter_and_is_stored(settings, words, examples, tmp_path, decoder_frozen):
    run = new_run(settings, Recipe(decoder_frozen=decoder_frozen), 16, seed=0)
    train(run, TrainSettings(steps=2, checks=1), examples, examples[:2], prior_lookup({}, "evidence"), tmp_path / "p")
    save_run(run, tmp_path / "run", settings)
    now, then = load_run(tmp_path / "run").reader.t5.model.state_dict(), words.t5.model.state_dict()
    moved = {name for name in now if not torch.equal(now[name], then[name])}
    assert {name.split(".")[0] for name in moved} == {"encoder", *["decoder"] * (not decoder_frozen)}
    assert all("lora_" in name for name in moved)


@pytest.mark.parametrize("place", [0, 200, 398])
def test_a_page_too_long_is_cut_by_what_the_question_asks(words, place):
    page = [Word("abcdefgh", (0.1, line / 400, 0.2, (line + 0.8) / 400)) for line in range(400)]
    page[place] = page[place]._replace(text="Postage")
    read = word_page(page, words.tokenizer, "What is the postage?")
    assert {page[place], page[place + 1]} <= set(read.words) and MOST_TOKENS - 12 < len(read.ids) <= MOST_TOKENS
    assert read.is_cut and not word_page(page[:9], words.tokenizer).is_cut


def test_a_study_says_how_many_of_its_pages_are_cut(study_copy, settings, monkeypatch):
    monkeypatch.setattr("docvxqa.models.word_pages.MOST_TOKENS", 5)
    given = ["reader.kind=words", f"reader.model={settings.model}", "data.questions=1"]
    (study := Study(Plan(load_settings("smoke", given), study_copy, study_copy), "priors")).make_priors()
    assert "Too long for the model: 3 of 3 pages" in study.log.printed[0]


class Lacking:
    """A tokenizer that, like T5's, has no token for some signs."""

    def __call__(self, text, **options):
        return {"input_ids": text}

    def decode(self, ids, **options):
        return "".join(letter for letter in ids if letter not in "<Łś₹")


@pytest.mark.parametrize(
    "said, saw_unknown, page, answer",
    [
        ("ukasz Jasiski", False, "To: Łukasz Jasiśski today", "Łukasz Jasiśski"),
        ("0.2 g", False, "Fat:<0.2 g", "<0.2 g"),
        ("400", False, "Fee ₹ 400", "₹ 400"),
        ("0.2 g", False, "Fat <0.2 g Salt 0.2 g", "0.2 g"),
        ("0.2 g", True, "Salt 0.2 g Fat <0.2 g", "<0.2 g"),
        ("2", False, "Fat <20 Eggs 2", "2"),
        ("•", False, "• Fee", ""),
        ("Quay Street • Leith |", False, "Quay Street Leith", "Quay Street Leith"),
        ("A|B", False, "Code A|B", "A|B"),
    ],
)
def test_an_answer_has_the_pages_own_spelling_and_none_of_our_marks(said, saw_unknown, page, answer):
    assert as_on_page(said, saw_unknown, page.split(), Lacking()) == answer


def test_an_adapter_without_lora_on_every_projection_is_refused(tmp_path):
    with pytest.raises(StudyError, match="has no LoRA on k, o, wi_0, wi_1, wo"):
        load_reader(ReaderSettings(kind="words", model=str(tiny.t5(tmp_path, target_modules=["q", "v"]))))


@given(st.randoms())
def test_reading_order_comes_from_the_boxes_alone(random):
    layout = [[["Date:"], ["3", "May"]], [["To:", "you"]]]
    places = {"Date:": (0, 0), "3": (30, 0.2), "May": (32, 0.3), "To:": (0, 2), "you": (4, 1.9)}
    loose = [Word(text, (x / 99, y / 50, (x + len(text)) / 99, (y + 1) / 50)) for text, (x, y) in places.items()]
    random.shuffle(loose)
    assert [[[word.text for word in phrase] for phrase in line] for line in in_lines(loose)] == layout


def test_patches_that_hold_one_word_alone_have_exactly_its_value(words, examples):
    batch = words.prepare(examples[:1])
    values = torch.rand(len(batch.pages[0].words), 1, generator=torch.Generator().manual_seed(0))
    holds = batch.shares[0].to_dense() > 0
    alone = holds.sum(1) == 1
    assert alone.any()
    assert torch.equal(batch.by_patch([values])[0, alone], values[holds[alone].int().argmax(1)])
