"""The widgets' callbacks, without a browser."""

import re
from datetime import UTC, datetime

import nbformat
import numpy as np
import pytest
from conftest import ROOT
from PIL import Image
from rapidfuzz.distance import Levenshtein
from vxqa.scoring import score

from teaching import masks, optimise, own_page, toys
from teaching.classroom import Classroom
from teaching.exercises import check

LESSON = nbformat.read(ROOT / "notebooks/lesson.ipynb", 4)


@pytest.fixture(scope="module")
def room():
    return Classroom()


def number(panel, name):
    return float(re.search(rf"{name} ([\d.]+)", panel.view.text)[1])


@pytest.mark.parametrize(
    "build, control, value",
    [
        (masks.post_processing, "threshold", 0.95),
        (masks.post_processing, "k", 1),
        (masks.equal_area, "area", 0.02),
        (masks.equal_area, "with_row", True),
        (masks.colpali_maps, "text", "the gold answer"),
        (masks.colpali_maps, "text", "both, as the prior"),
        (lambda _: toys.bottleneck(), "beta", 0.3),
        (lambda _: toys.density_estimate(), "samples", 400),
        (lambda _: toys.two_penalties(), "moved", 0),
    ],
)
def test_a_control_changes_picture_and_numbers(room, build, control, value):
    panel = build(room)
    before = panel.image.value, panel.text.value
    panel.controls[control].value = value
    assert panel.image.value != before[0] and panel.text.value != before[1]


def test_the_labels_make_the_answer_right_and_so_does_the_answer_alone(room):
    panel = masks.be_the_mask(room)
    assert "wrong" in panel.view.text
    panel.set(**{"its row label": True, "its column heading": True, "the other labels": True})
    assert "(right)" in panel.view.text
    panel.set(**{name: name == "the answer" for name in masks.REGIONS})
    assert "(right)" in panel.view.text and number(panel, "Pixel Ratio") == 0.01
    panel.set(**dict.fromkeys(masks.REGIONS, True))
    assert number(panel, "Pixel Ratio") == 1


def test_the_toy_by_hand():
    label_bits = -sum(p * np.log2(p) for p in toys.LABEL_ODDS)
    assert toys.information(("label", "A")) == pytest.approx((label_bits + 1, 0.7))
    assert toys.information(("logo",)) == pytest.approx((1, 0))
    assert [toys.best_mask(beta).text.split(":")[0] for beta in (0.05, 0.5)] == ["Keep label, A, B, C", "Keep nothing"]


def test_the_density_estimate_is_right_in_few_dimensions_and_capped_in_many():
    few, many = (toys.kde_information(d, 400, np.random.default_rng(0)) for d in (2, 200))
    assert few == pytest.approx(1, abs=0.15) and many == pytest.approx(np.log2(400), abs=0.01)


def test_the_buttons_keep_most_collapse_and_bring_context_back(room):
    panel = optimise.live_mask(room)
    *buttons, bar = panel.buttons.children
    seen = []
    for button in buttons:
        button.click()
        seen.append((number(panel, "Pixel Ratio"), number(panel, "context kept")))
    (most, _), (collapsed, lost), (guided, restored), (swapped, _) = seen
    # Under S alone, rounding moves the area between 0.77 and 0.83 with the instruction set and the thread count.
    assert most > 0.5
    assert collapsed < 0.1 and swapped < 0.1
    assert collapsed < guided < most and restored > lost
    assert bar.value == bar.max
    assert (panel.controls["prior_weight"].value, panel.controls["minimality_weight"].value) == (0.5, 5)


def test_the_keys_solutions_pass_and_a_wrong_one_does_not():
    solutions = {"np": np, "Levenshtein": Levenshtein}
    for cell in nbformat.read(ROOT / "notebooks/lesson_key.ipynb", 4).cells:
        exec(cell.source * (cell.cell_type == "code"), solutions)
    assert not any("Solution" in cell.source for cell in LESSON.cells)
    for exercise, name in {"total variation": "total_variation", "ANLS": "anls", "settling": "settles_at"}.items():
        assert check(exercise, solutions[name]).startswith("Right") and check(exercise, lambda *_: 0.123).startswith(
            "Not yet"
        )


@pytest.mark.parametrize(
    "length, floor", [(max, 0.4), (max, 0.45), (max, 0.51), (lambda _, b: b, 0.5), (lambda a, _: a, 0.5)]
)
def test_an_anls_that_is_nearly_right_does_not_pass(length, floor):
    def anls(gold, said):
        similarity = 1 - Levenshtein.distance(gold.lower(), said.lower()) / length(len(gold), len(said))
        return similarity * (similarity >= floor)

    assert check("ANLS", anls).startswith("Not yet")


@pytest.mark.parametrize("attempt, kind", [(np.diff, "an array of shape (2, 1)"), (str, "a str"), (list, "a list")])
def test_an_attempt_that_returns_no_number_is_told_so(attempt, kind):
    assert f"you give {kind}, and it should be one number" in check("total variation", attempt)


def gold_alone_lowered(gold, said):
    similarity = 1 - Levenshtein.distance(gold.lower(), said) / max(len(gold), len(said))
    return similarity * (similarity >= 0.5)


def without_an_else(gold, said):  # noqa: RET503
    if (similarity := Levenshtein.normalized_similarity(gold.lower(), said.lower())) >= 0.5:
        return similarity


@pytest.mark.parametrize(
    "exercise, attempt, hint",
    [
        ("ANLS", lambda *pair: 1 if score(pair[:1], pair[1])[1] >= 0.5 else 0, "the similarity itself"),
        (
            "total variation",
            lambda m: sum(np.abs(np.diff(m, axis=a)).sum() for a in (0, 1)) / (2 * m.size),
            "fewer pairs",
        ),
        ("settling", lambda p, first, second: min(0, p - second / first), "where `max`"),
        ("ANLS", without_an_else, "every path through the function"),
        ("total variation", lambda m: sum(np.abs(np.diff(m, axis=a)).mean() for a in (0, 1)) / 2, "one mean over all"),
        ("total variation", lambda m: np.abs(np.diff(m)).mean(), "also lie above one another"),
        ("total variation", lambda m: sum(np.abs(np.diff(m, axis=a)).sum() for a in (0, 1)), "That is the sum"),
        ("settling", lambda p, first, second: max(0, p - 2 * second / first), "the two cancel"),
        ("settling", lambda p, first, second: min(1, p + second / first), "Check the sign"),
        ("settling", lambda p, first, second: max(0, p - first / second), "upside down"),
        ("settling", lambda prior, first, second: prior - second / first, "cannot fall below 0"),
    ],
)
def test_a_likely_mistake_gets_a_hint_that_names_its_idea(exercise, attempt, hint):
    told = check(exercise, attempt)
    assert told.startswith("Not yet") and hint in told and "nan" not in told


def test_an_unknown_mistake_gets_its_failing_case_and_no_guess():
    assert check("ANLS", gold_alone_lowered) == "Not yet: for 'a1', 'A1' you give 0.500, and it is 1.000."


def test_without_a_kernel_every_widget_has_its_picture():
    cells = [
        cell
        for cell in LESSON.cells
        if re.fullmatch(
            r"(masks|toys|optimise|learning|findings|pipeline)\.(?!of_the_study)\w+\([\w, ]*\)", cell.source
        )
    ]
    assert len(cells) == 11 and all("image/png" in cell.outputs[0].data for cell in cells)


def upload(name, content):
    return (
        {
            "name": name,
            "type": "",
            "size": len(content),
            "content": memoryview(content),
            "last_modified": datetime.now(UTC),
        },
    )


def test_own_page_explains_an_upload_and_shows_text_as_text():
    panel = own_page.own_page()
    panel.controls["source"].value = "mini-invoice.png"
    panel.controls["upload"].value = upload("mine.png", (ROOT / "samples/mini-invoice.png").read_bytes())
    panel.buttons.children[0].click()
    assert panel.controls["source"].value == own_page.UPLOADED and "Answer: $673" in panel.view.text
    assert panel.view.text.startswith("Read: mine.png")
    before, panel.controls["k"].value = panel.view.text, 1
    assert panel.view.text != before
    panel.set(question='<b>"$5" or $6?</b>')
    assert "&lt;b&gt;&quot;$5&quot; or $6?" in panel.text.value
    panel.set(upload=upload("é 总 <i>.png", b"no image"))
    assert "é 总 &lt;i&gt;.png is not an image" in panel.text.value
    panel.set(path="~nobody-here/a.png")
    assert "~nobody-here/a.png cannot be read" in panel.text.value


@pytest.mark.parametrize("change", [{"path": "other.png"}, {"upload": upload("other.png", b"")}])
def test_a_new_document_clears_the_result_and_the_page_number(change):
    panel = own_page.own_page()
    panel.set(source="mini-invoice.png", number=1)
    assert panel.view.picture
    for name, value in change.items():
        panel.controls[name].value = value
    assert panel.view.picture is None and panel.controls["number"].value == 0


def test_the_forms_notes_name_its_fields_and_no_flag(tmp_path):
    page, panel = Image.open(ROOT / "samples/mini-invoice.png"), own_page.own_page()
    page.save(tmp_path / "two.tif", save_all=True, append_images=[page])
    panel.set(path=str(tmp_path / "two.tif"), profile="mini", number=1)
    assert "set the page to 0" in panel.view.text and "--" not in panel.view.text


def test_enter_in_the_path_box_explains_that_path_as_the_file_browser_shows_it(monkeypatch):
    monkeypatch.chdir(ROOT / "notebooks")
    panel = own_page.own_page()
    panel.set(path="samples/mini-invoice.png", profile="mini", question="For washers, what net?")
    panel.controls["upload"].value = upload("other.png", b"")
    panel.controls["path"]._submission_callbacks(None)
    assert panel.view.text.startswith("Read: mini-invoice.png") and "$673" in panel.view.text
    panel.set(path=" ")
    assert panel.view.text.startswith("Type a file's path")
