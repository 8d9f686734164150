import json
import subprocess
import sys

import docvxqa
import numpy as np
import pytest
from docvxqa import StudyError, explain
from docvxqa.core.settings import ReaderSettings
from docvxqa.experiment.runs import load_run
from docvxqa.explaining import loaded, run_of
from docvxqa.show.style import png
from docvxqa.store.tensors import load_tensors, save_tensors
from matplotlib.figure import Figure
from PIL import Image


def test_the_public_api():
    assert docvxqa.__all__ == ["Explanation", "StudyError", "explain"]


def test_the_command_gives_json_and_a_picture_whose_boxes_hold_the_answer(examples, tmp_path):
    example, page = examples[4], examples[4].load_page()
    exif = Image.Exif()
    exif[0x0112] = 6
    page.rotate(90, expand=True).save(tmp_path / "a page.png", exif=exif)
    arguments = ["explain", "a page.png", example.question, "--profile", "mini", "--json", "--output", "out.png"]
    result = json.loads(subprocess.check_output([sys.executable, "-m", "docvxqa", *arguments], cwd=tmp_path))
    assert result["answer"] == result["masked_answer"] == example.gold and "only its generated pages" in result["note"]
    kept = np.zeros(page.size[::-1], bool)
    for x0, y0, x1, y1 in result["boxes"]:
        kept[y0:y1, x0:x1] = True
    x0, y0, x1, y1 = np.multiply(example.answer_boxes[0], page.size * 2).round().astype(int)
    assert (
        kept[y0:y1, x0:x1].all() and kept.mean() == pytest.approx(result["pixel_ratio"]) and len(result["boxes"]) <= 3
    )
    assert Image.open(tmp_path / "out.png").size == page.size


def test_a_run_trained_in_bf16_explains_in_fp32(tmp_path):
    tensors, notes = load_tensors(run_of("mini"))
    save_tensors(path := tmp_path / "run.safetensors", tensors, **notes | {"reader": notes["reader"] | {"bf16": True}})
    assert load_run(path).reader.bf16 and not loaded(path, 0).reader.bf16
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
