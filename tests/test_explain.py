import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import docvxqa
import numpy as np
import pytest
import tiny
import torch
from docvxqa import StudyError, cli, explain
from docvxqa.commands.bench.workload import FONT, reader_settings
from docvxqa.core.settings import PriorSettings, ReaderSettings
from docvxqa.data.generated import generated_examples
from docvxqa.data.pages import open_document
from docvxqa.experiment.runs import load_run
from docvxqa.explaining import run_of, searching
from docvxqa.explaining.reading import loaded, text_in
from docvxqa.models.ocr import OcrPrior
from docvxqa.show.style import png
from docvxqa.store.tensors import load_tensors, save_tensors
from matplotlib.figure import Figure
from PIL import Image
from vxqa.example import Word
from vxqa.pix2struct import Pix2StructReader


@pytest.fixture(autouse=True)
def no_earlier_reading(monkeypatch):
    monkeypatch.setattr("docvxqa.explaining.reading.last", {})


def test_the_public_api():
    assert docvxqa.__all__ == ["Explanation", "StudyError", "explain"]


def test_the_command_gives_json_and_a_picture_whose_boxes_hold_the_answer(examples, tmp_path):
    example, page = examples[4], examples[4].load_page()
    exif = Image.Exif()
    exif[0x0112] = 6
    page.rotate(90, expand=True).save(tmp_path / "a page.png", exif=exif)
    arguments = ["explain", "a page.png", example.question, "--profile", "mini", "--json", "--output", "out.jpg"]
    result = json.loads(subprocess.check_output([sys.executable, "-m", "docvxqa", *arguments], cwd=tmp_path))
    assert result["answer"] == result["masked_answer"] == example.gold and "is a stand-in" in result["note"]
    kept = np.zeros(page.size[::-1], bool)
    for x0, y0, x1, y1 in result["boxes"]:
        kept[y0:y1, x0:x1] = True
    x0, y0, x1, y1 = np.multiply(example.answer_boxes[0], page.size * 2).round().astype(int)
    assert (
        kept[y0:y1, x0:x1].all() and kept.mean() == pytest.approx(result["pixel_ratio"]) and len(result["boxes"]) <= 3
    )
    assert (Image.open(tmp_path / "out.jpg").size, Image.open(tmp_path / "out.jpg").format) == (page.size, "JPEG")
    assert [result[name] for name in ("file", "question", "page_size")] == [
        "a page.png",
        example.question,
        [*page.size],
    ]


def test_an_empty_answer_says_that_none_was_found_and_does_not_survive(examples, monkeypatch):
    monkeypatch.setattr(Pix2StructReader, "answer", lambda *arguments: [""])
    found = explain(examples[0].load_page(), "Why?", profile="mini", words=[])
    assert (found.answer, found.survives, found.boxes) == ("", False, []) and str(found).startswith(
        "No answer was found"
    )


def test_given_words_are_plain_pairs_and_stand_in_for_the_pages_own(examples):
    page, question = examples[4].load_page(), examples[4].question
    found = explain(
        page, question, profile="mini", words=[["mine", list(examples[4].answer_boxes[0])], (" ", (0, 0, 1, 1))]
    )
    assert "".join(found.text) == "mine"
    for words, message in [(["mine"], "no pair of a text and a box"), ([("mine", (10, 10, 90, 30))], "as shares")]:
        with pytest.raises(StudyError, match=message):
            explain(page, question, profile="mini", words=words)


def test_a_run_trained_in_bf16_explains_in_fp32(tmp_path):
    tensors, notes = load_tensors(run_of("mini"))
    save_tensors(path := tmp_path / "run.safetensors", tensors, **notes | {"reader": notes["reader"] | {"bf16": True}})
    assert load_run(path).reader.bf16 and not loaded(path, 0, None).reader.bf16
    assert not load_run(path, ReaderSettings(bf16=True), bf16=False).reader.bf16


@pytest.mark.parametrize("colour", ["white", "#cccccc", (0, 0, 0, 0)])
def test_a_blank_page_gives_an_empty_explanation_and_says_so(colour):
    explanation = explain(Image.new("RGBA", (300, 400), colour), "What?", profile="mini")
    assert (explanation.boxes, explanation.pixel_ratio) == ([], 0) and "blank" in str(explanation)


@pytest.mark.parametrize(
    "page, question, options, message",
    [
        ("samples/invoice.png", " ", {}, "0 characters"),
        ("samples/invoice.png", "x" * 301, {}, "301 characters"),
        ("samples/invoice.png", "What?", {"profile": "mini"}, "reads only its own generated pages"),
        ("samples/mini-invoice.png", "总金额?", {"profile": "mini"}, "ASCII"),
        ("samples/invoice.png", "What?", {"profile": "paper-pfl"}, "make train PROFILE=paper-pfl"),
        ("samples/invoice.png", "What?", {"k": 0}, "evaluate.k='0' is refused"),
        ("samples/invoice.png", "What?", {"threshold": 70}, "less than 1"),
        ("samples/invoice.png", "What?", {"checkpoint": "gone.pth"}, "gone.pth does not exist"),
        ("samples/invoice.png", "What?", {"run": "README.md"}, "not from this study"),
    ],
)
def test_what_cannot_be_explained_is_refused(page, question, options, message):
    with pytest.raises(StudyError, match=message):
        explain(page, question, **options)


def test_dollars_in_a_plot_stay_text():
    figure = Figure()
    title = figure.suptitle(r"Is it $\frac$ or <b>5</b>?")
    assert png(figure).startswith(b"\x89PNG") and not title.get_parse_math()


def test_k_and_the_threshold_cut_one_reading_in_other_ways(examples, monkeypatch):
    page, question = examples[4].load_page(), examples[4].question
    wide = explain(page, question, profile="mini")
    monkeypatch.setattr(Pix2StructReader, "look", None)
    one, tight = explain(page, question, profile="mini", k=1), explain(page, question, profile="mini", threshold=0.98)
    assert one.boxes == wide.boxes[:1] != wide.boxes and 0 < tight.pixel_ratio < wide.pixel_ratio
    assert wide.mask.shape == examples[4].load_page.sheet.shape and 0 <= wide.mask.min() < 0.5 < wide.mask.max() <= 1
    assert len(wide.text) == len(wide.boxes) and wide._repr_png_().startswith(b"\x89PNG")


def test_a_files_page_is_drawn_once_however_often_it_is_cut(examples, tmp_path, monkeypatch):
    examples[4].load_page().save(path := tmp_path / "page.png")
    first = explain(path, examples[4].question, profile="mini")
    monkeypatch.setattr("docvxqa.data.pages.Document.page", None)
    assert explain(path, examples[4].question, profile="mini", k=1).boxes == first.boxes[:1]


def test_a_boxs_text_is_its_words_in_reading_order():
    words = [Word("due", (0.3, 0.1, 0.4, 0.2)), Word("Total", (0.1, 0.1, 0.28, 0.2)), Word("far", (0.1, 0.8, 0.2, 0.9))]
    assert text_in((0, 0, 0.5, 0.5), words) == "Total due"


def test_the_page_is_found_by_the_profiles_retriever_and_the_default_says_what_it_left(tmp_path):
    asked, others = (
        generated_examples("invoices", "validation", 1)[0],
        generated_examples("forms", "validation", 6)[::2],
    )
    first, *rest = (example.load_page() for example in (*others[:2], asked, others[2]))
    first.save(path := tmp_path / "four.tif", save_all=True, append_images=rest)
    found = explain(path, asked.question, profile="mini", page_number=None)
    assert (found.page_number, found.answer) == (3, asked.gold) and re.search(
        r"Page 3 of 4 .* then \d and \d", found.note
    )
    assert "Only page 1 of 4 was read, and 3 not" in explain(path, asked.question, profile="mini").note
    assert cli.parser().parse_args(["explain", "a", "b", "--find-page"]).page_number is None
    assert cli.parser().parse_args(["explain", "a", "b"]).page_number == 1


def test_pages_are_found_by_their_rare_words_read_once_and_not_past_the_limit(tmp_path, monkeypatch):
    class Meaningless(OcrPrior):
        def embed(self, texts):
            embedded.extend(texts)
            return np.zeros((len(texts), 2))

    embedded, shops = [], ["Alder Books", "Birch Market", "Cedar Foods"]
    monkeypatch.setattr(searching, "retriever", lambda _: Meaningless(None, None, None))
    document = open_document(tiny.pdf(tmp_path / "receipts.pdf", [[shop, "What is the total at"] for shop in shops]))
    questions = [f"What is the total at {shop}?" for shop in ("birch market", "Cedar Fods")]
    assert [searching.ranked_pages(document, question, PriorSettings())[0] for question in questions] == [2, 3]
    assert embedded.count("Alder Books") == 1
    monkeypatch.setattr(searching, "MAX_PAGES", 2)
    with pytest.raises(StudyError, match="has 3 pages, and at most 2 are searched"):
        searching.ranked_pages(document, "What?", PriorSettings())


def test_the_authors_checkpoint_explains_and_print_that_it_cannot_see_is_noted(study_copy):
    model = tiny.pix2struct(study_copy / "model")
    torch.save(tiny.authors_state(reader_settings(model, 64, 3)), "a.pth")
    profile = f"extends: paper-docvqa\nreader: {{model: {model}, max_patches: 64, font: {FONT}}}\ntrain.head_width: 16"
    (study_copy / "params/mine.yaml").write_text(profile)
    page = tiny.pdf(study_copy / "page.pdf", [["Total due 482.50"]])
    assert "The print is too small" in explain(page, "What?", profile="mine", checkpoint="a.pth").note


@pytest.mark.parametrize(
    "first, second, same",
    [
        ("The total due is $1,023", "$1,023", True),
        ("$1,023.00", "1023", True),
        ("It is −18.4", "-18.4", True),
        ("$1,023", "€1,023", False),
        ("$1,023", "$1,028", False),
        ("-$5", "$5", False),
        ("8.000", "8", False),
        ("5 million", "5", False),
        ("11 March 2025", "11 April 2025", False),
        ("total", "due", False),
        ("The", "It", False),
    ],
)
def test_in_explain_an_answer_survives_if_it_gives_the_same_value(examples, monkeypatch, first, second, same):
    monkeypatch.setattr(Pix2StructReader, "answer", lambda _, batch, mask=None: [first if mask is None else second])
    assert explain(examples[0].load_page(), "The total due?", profile="mini", words=[]).survives == same


@pytest.mark.parametrize(("read", "given"), [("$640 ¹", "$640"), ("10 ³", "10 ³")])
def test_an_answer_leaves_out_a_footnotes_mark_but_not_a_power(examples, monkeypatch, read, given):
    monkeypatch.setattr(Pix2StructReader, "answer", lambda *_, **__: [read])
    result = explain(examples[0].load_page(), "The total due?", profile="mini", words=[])
    assert result.answer == result.masked_answer == given


def test_two_threads_get_both_answers(examples):
    def answered(example):
        return explain(example.load_page(), example.question, profile="mini")

    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(answered, examples[2:]))
    assert [each.answer for each in found] == [e.gold for e in examples[2:]] and all(any(e.text) for e in found)
