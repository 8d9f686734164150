"""What a reader is given is what a viewer sees. Each kind of page is made here, and read by the real OCR."""

import re

import numpy as np
import pytest
from docvxqa.commands.bench.workload import FONT
from docvxqa.data import ocr
from docvxqa.data.lines import in_lines, words_in
from docvxqa.data.pages import Document
from docvxqa.data.viewing import View
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin
from tiny import pdf, raw_pdf, written
from vxqa.example import Word

HEAD = written("Quay Street Bindery", 20, 170) + written("Order placed by Ines Farrow", 20, 145)
LABEL = written("Amount owed:", 20, 110)
VALUE = written("731.40", 150, 110)
SEEN = "Quay Street Bindery Order placed by Ines Farrow Amount owed: 731.40"


def text_of(view):
    return " ".join(word.text for word in words_in(in_lines(view.words)))


def picture_of(*lines, size=(625, 417)):
    picture = Image.new("RGB", size, "white")
    for row, line in enumerate(lines):
        ImageDraw.Draw(picture).text((12, 10 + 56 * row), line, "black", ImageFont.truetype(FONT, 28))
    return picture


def scan():
    return picture_of("Quay Street Bindery", "Order placed by Ines Farrow", "Amount owed: 731.40")


APPEARANCE = "<< /Subtype /Form /BBox [0 0 80 20] /Resources << /Font << /F 4 0 R >> >> >>", written("731.40", 0, 5)
PLACED = "/Rect [150 105 230 125] /F 4 /AP << /N 6 0 R >>"
SHIFTED = " ".join(f"<{code:02X}> <{33 + (code - 33 + 29) % 94:04X}>" for code in range(33, 127))
GARBLING = (
    "<< >>",
    f"begincmap 1 begincodespacerange <00> <FF> endcodespacerange 94 beginbfchar {SHIFTED} endbfchar endcmap",
)
KINDS = {
    "sound": raw_pdf(HEAD + LABEL + VALUE),
    "a filled-in field": raw_pdf(
        HEAD + LABEL, APPEARANCE, annotation=f"/Subtype /Widget /FT /Tx /T (a) /V (731.40) {PLACED}"
    ),
    "a typed annotation": raw_pdf(HEAD + LABEL, APPEARANCE, annotation=f"/Subtype /FreeText {PLACED}"),
    "a pasted picture": raw_pdf(
        HEAD + LABEL + "q 75 0 0 25 144 99 cm /I Do Q", picture=picture_of("731.40", size=(150, 50))
    ),
    "a garbled font": raw_pdf(HEAD + LABEL + VALUE, GARBLING, font="/ToUnicode 6 0 R"),
    "a white box and a correction": raw_pdf(
        HEAD + LABEL + written("731.90", 150, 110) + "1 g 148 105 70 20 re f 0 g " + VALUE
    ),
    "a black box": raw_pdf(HEAD + LABEL + VALUE + written("Salary 88,000", 20, 60) + "18 54 150 22 re f"),
    "a black box that leaves the tips": raw_pdf(HEAD + LABEL + VALUE + written("88000", 20, 60) + "18 54 150 15 re f"),
    "white letters": raw_pdf(HEAD + LABEL + VALUE + "1 g " + written("Salary 88,000", 20, 60)),
    "a scan with a false layer": raw_pdf(
        "q 300 0 0 200 0 0 cm /I Do Q 3 Tr " + written("Salary 88,000", 8, 182), picture=scan()
    ),
    "double printing": raw_pdf(HEAD + LABEL + VALUE + written("Order placed by Ines Farrow", 20.4, 145)),
    "spaced letters": raw_pdf(
        LABEL
        + VALUE
        + written("Quay Street Bindery", 20, 170)
        + "5 Tc "
        + written("Order placed by Ines Farrow", 5, 145, 11)
    ),
    "sideways text": raw_pdf("0 0.6 -0.6 0 200 10 cm " + HEAD + LABEL + VALUE),
    "a page that is shown upside down": raw_pdf(HEAD + LABEL + VALUE, turn=180),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_pdfs_words_are_those_that_are_drawn(kind):
    assert text_of(Document(KINDS[kind], "page.pdf").view()) == SEEN


def test_a_stamp_does_not_speak_for_its_scan():
    stamped = raw_pdf("q 300 0 0 200 0 0 cm /I Do Q " + written("QSB-0042", 10, 180), picture=scan().rotate(180))
    view = Document(stamped, "page.pdf").view()
    assert view.angle == 180 and sorted(text_of(view).split()) == sorted([*SEEN.split(), "QSB-0042"])


def test_a_soft_hyphen_that_is_drawn_is_a_hyphen():
    assert text_of(Document(raw_pdf(written(r"Order QS\255207", 20, 170)), "page.pdf").view()) == "Order QS-207"


def test_a_sound_text_layer_needs_no_search_for_text_in_the_picture(monkeypatch):
    monkeypatch.setattr(ocr, "words_in", None)
    monkeypatch.setattr(ocr, "angle_of", None)
    assert text_of(Document(raw_pdf(HEAD + LABEL + VALUE + "10 90 280 100 re S"), "page.pdf").view()) == SEEN


@pytest.mark.parametrize("angle", [0, 90, 180, 270, 4, -93])
def test_a_picture_is_turned_upright_and_level_and_its_boxes_hold_the_ink(angle):
    view = View(scan().rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor="white"))
    assert abs((view.angle + angle + 180) % 360 - 180) < 1 and text_of(view) == SEEN
    page = view.picture.convert("L")
    for word in view.words:
        page.paste(255, tuple(np.round(np.multiply(word.box, page.size * 2) + [-9, -4, 9, 4]).astype(int)))
    assert page.getextrema()[0] > 128


def test_accents_are_read_and_a_page_is_read_once_by_its_content(tmp_path, monkeypatch):
    ocr.folders.append(tmp_path)
    assert [word.text for word in ocr.recognised(picture_of("Zoë Köhler café"))] == ["Zoë", "Köhler", "café"]
    ocr.memory.clear()
    monkeypatch.setattr(ocr, "run", None)
    assert len(ocr.recognised(picture_of("Zoë Köhler café"))) == 3


def laid_out(*columns):
    return [
        Word(found[0], (left + found.start() / 100, row / 30, left + found.end() / 100, (row + 0.8) / 30))
        for left, lines in zip((0.02, 0.4), columns, strict=True)
        for row, line in enumerate(lines)
        for found in re.finditer(r"\S+", line)
    ]


def test_columns_of_prose_are_read_in_turn_and_a_form_across():
    left = [
        "The ferry will not run on the",
        "first two days of May, since",
        "its ramp is being mended by",
        "the yard across the water.",
    ]
    right = [
        "Those who need to cross may",
        "take the bus that leaves at",
        "half past seven from outside",
        "the old customs house.",
    ]
    assert " ".join(word.text for word in words_in(in_lines(laid_out(left, right)))) == " ".join(left + right)
    labels = [
        "Name of the person who asks:",
        "Date on which it was sent:",
        "Place where it will be kept:",
        "Reason for the change of use:",
    ]
    values = [
        "Ines Farrow of the bindery",
        "The first day of last May",
        "In the old customs house",
        "It is too damp for the books",
    ]
    lines = [" ".join(word.text for word in words_in([line])) for line in in_lines(laid_out(labels, values))]
    assert lines == [f"{label} {value}" for label, value in zip(labels, values, strict=True)]


def test_a_picture_whose_comment_holds_a_pdfs_mark_is_a_picture(tmp_path):
    (comment := PngImagePlugin.PngInfo()).add_text("Comment", "Made from %PDF-1.7")
    scan().save(tmp_path / "page.png", pnginfo=comment)
    assert Document((tmp_path / "page.png").read_bytes(), "page.png").page().tobytes() == scan().tobytes()


@pytest.mark.parametrize("turn", ["", "0 0.6 -0.6 0 200 10 cm "])
def test_a_raised_mark_is_no_digit_of_its_amount(turn):
    page = raw_pdf(turn + "BT /F 14 Tf 20 110 Td (Total due: $640) Tj /F 9 Tf 5 Ts (1) Tj ET")
    *others, mark = (word.text for word in Document(page, "page.pdf").view().words)
    assert others == ["Total", "due:", "$640"] and mark in ("1¹" if turn else "¹")


@pytest.mark.parametrize("code", ["0032", "E000"])
def test_a_sign_that_is_coded_as_another_is_read_as_it_is_drawn(code):
    coding = (
        f"begincmap 1 begincodespacerange <00> <FF> endcodespacerange 1 beginbfchar <2D> <{code}> endbfchar endcmap"
    )
    content = "BT /F 14 Tf 20 110 Td (Freezing point:    ) Tj /S 14 Tf (-) Tj /F 14 Tf (18.4) Tj ET"
    assert text_of(Document(raw_pdf(content, ("<< >>", coding)), "p").view()) in [
        f"Freezing point: {s}18.4" for s in "-−"
    ]


def test_a_russian_text_layer_is_kept_whatever_its_punctuation(tmp_path):
    lines = ["Поставщик: ресторатор, секретарство.", "Сумма к оплате 640"]
    assert text_of(Document(pdf(tmp_path / "page.pdf", [lines]).read_bytes(), "p").view()) == " ".join(lines)


@pytest.mark.parametrize(
    "lines, doubtful",
    [
        (["Amount owed: 731.40", "Quay Street Bindery"], False),
        (["Счёт на оплату от поставщика", "Сумма к оплате 640"], True),
        (["שלום עולם חשבון לתשלום", "סכום כולל של ההזמנה"], True),
    ],
)
def test_a_scan_in_a_script_that_the_ocr_lacks_is_doubtful(lines, doubtful):
    assert View(picture_of(*lines), may_turn=False).is_doubtful == doubtful


@pytest.mark.slow
def test_every_row_of_a_very_dense_scan_is_read():
    page = Image.new("RGB", (1700, 1700), "white")
    for number in range(1100):
        place = 10 + 76 * (number % 22), 10 + 33 * (number // 22)
        ImageDraw.Draw(page).text(place, str(1000 + number), "black", ImageFont.truetype(FONT, 15))
    assert {"1000", "1010", "2099"} <= {word.text for word in ocr.recognised(page)}
