"""Users' own files, as they really are: questions from a spreadsheet, and functions with mistakes in them."""

import csv
import re
import sys
import unicodedata
import zipfile
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
import tiny
import xlsxwriter
from conftest import ROOT, run_study
from docvxqa.core.errors import StudyError
from docvxqa.data.user_questions import questions_file, read_questions
from docvxqa.experiment.user_explainers import from_function, own_explainer
from docvxqa.report.published import constant_maps
from docvxqa.show.charts import bars, curves
from docvxqa.store import tables, workbooks
from docvxqa.store.profiles import load_settings
from docvxqa.store.workbooks import read_workbook
from PIL import Image
from test_stored_files import RUN
from vxqa.evaluate import Rules, Selection, evaluate_batch
from vxqa.example import Example

CLEAN = 'page,question,answer\na.png,"Code, please?",007\na.png,"Code, please?",NA\nb.png,Total?,é\n'


def questions(folder, content):
    for name in ("a.png", "b.png"):
        (folder / name).touch()
    (folder / "questions.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_questions("shop", questions_file(folder))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "Shop questions\n\n" + CLEAN,
        CLEAN.encode("cp1252"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        'page,question,answer,Answer 2\na.png,"Code, please?",NA,007\nb.png,Total?,é,\n',
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Page;QUESTION; Answer ;\na.png;Code, please?;007;\n;;;\n./a.png;Code,  please? ;NA\n\nb.png;Total?;é",
        "\nanswer\tnote\tpage\tquestion\nNA\t\ta.png\tCode, please?\n007\tx\ta.png\tCode, please?\n"
        "é\t\tb.png\tTotal?\n",
    ],
)
def test_a_csv_gives_the_same_questions_however_it_is_saved(tmp_path, content):
    found = [(e.page_id, e.question, e.answers) for e in questions(tmp_path, content)["test"]]
    assert found == [("a.png", "Code, please?", ("007", "NA")), ("b.png", "Total?", ("é",))]


def test_a_list_of_answers_may_hold_backslashes(tmp_path):
    (example,) = questions(tmp_path, "page;question;answer\na.png;Where?;['C:\\Users\\x', 'it\\'s']\n")["test"]
    assert example.answers == ("C:\\Users\\x", "it's")


def test_a_later_page_is_named_by_its_number_or_asked_for(tmp_path):
    tiny.pdf(tmp_path / "two.pdf", [["Covering letter"], ["Amount owed"]])
    (example,) = questions(tmp_path, "page,question,answer,page_number\ntwo.pdf,Q,A,2\n")["test"]
    assert [word.text for word in example.load_page.words()] == ["Amount", "owed"]
    with pytest.raises(StudyError, match="line 2: two.pdf has 2 pages. Name one in a column page_number"):
        questions(tmp_path, "page,question,answer\ntwo.pdf,Q,A\n")


def test_a_format_far_to_the_right_pads_no_line_of_a_workbook(tmp_path):
    sheet = (book := openpyxl.Workbook()).active
    for row in csv.reader(CLEAN.splitlines()):
        sheet.append(row)
        sheet[f"XFD{sheet.max_row}"].number_format = "0.00"
    book.save(tmp_path / "far.xlsx")
    ((_, lines, faults),) = read_workbook(tmp_path / "far.xlsx")
    assert max(len(cells) for _, cells in lines) <= 100 and not faults
    assert [cells[:3] for _, cells in lines] == [row[:3] for row in csv.reader(CLEAN.splitlines())]


def test_a_workbook_gives_the_same_questions_and_another_kind_of_file_is_named(tmp_path):
    expected = questions(tmp_path, CLEAN + "b.png,Count?,12\n")
    (tmp_path / "questions.csv").rename(tmp_path / "questions.ods")
    with pytest.raises(StudyError, match="questions.ods is of a kind that is not read"):
        questions_file(tmp_path)
    sheet = (book := openpyxl.Workbook()).create_sheet("second")
    for row in [*csv.reader(CLEAN.splitlines()), ["b.png", "Count?", 12]]:
        sheet.append(row)
    book.save(tmp_path / "questions.xlsx")
    assert read_questions("shop", questions_file(tmp_path)) == expected
    sheet["C5"].number_format = '"$"0.00'
    book.save(tmp_path / "questions.xlsx")
    with pytest.raises(StudyError, match="cell C5 is a formatted number"):
        read_questions("shop", questions_file(tmp_path))


def test_a_csv_may_name_documents_and_splits(tmp_path):
    splits = questions(tmp_path, "page,question,answer,document,split\na.png,Q,A,d,Train\nb.png,Q,A,,\n")
    assert [[e.document_id for e in examples] for examples in splits.values()] == [["d"], [], ["b.png"]]


@pytest.mark.parametrize(
    "content, message",
    [
        ("", "must have a header"),
        ("page,question,answer\n", "and lines under it"),
        (CLEAN + "a.png,Total?,1,200\n", "line 5 has a cell under no heading"),
        (CLEAN + 'a.png,Total?,"12\nb.png,Date?,May\n', "line 5 cannot be read.*Close its quote"),
        (CLEAN + 'a.png,Size?,"12" wide\n', "line 5 cannot be read"),
        (CLEAN + f"a.png,{'x' * 100_000},1\n", "line 5: the question has over 1,000 characters"),
        (CLEAN + f"{'x' * 900},Q,1\n", "line 5: the page .* is missing"),
        ("page,question,answer,page_number\na.png,Q,A,2\n", "line 2: the page_number is '2'"),
        (CLEAN + "a.png,Total?,\n", "line 5 has no answer"),
        (CLEAN + "c.png,Total?,1\n", "c.png is missing"),
        ("page,question,answer,answer\na.png,Q,A,B\n", "two columns named answer"),
        ("page,question,answer,split\na.png,Q,A,dev\n", "the split is 'dev'"),
        ("page,question,answer,split\na.png,Q,A,train\na.png,R,A,test\n", "line 3: a.png is also in train"),
    ],
)
def test_a_faulty_csv_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(StudyError, match=message):
        questions(tmp_path, content)


@pytest.mark.parametrize(
    "body, message",
    [
        ("1 / 0", "failed at faulty.py, line 2 .ZeroDivisionError"),
        ("[[0.0, float('nan')]]", "returned NaN"),
        ("[[[1, 2], [3, 4]]] * 3", "must return a 2-D array"),
        ("[1, 2]", "returned list. It must return a 2-D array"),
        ("None", "returned NoneType"),
        ("[[1], [1, 2]]", "returned list"),
    ],
)
def test_a_faulty_explainer_gets_one_line_that_names_it_and_the_question(
    study_copy, monkeypatch, reader, examples, body, message
):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "faulty", raising=False)
    (study_copy / "faulty.py").write_text(f"def my_map(page, question, answer):\n    return {body}\n")
    with pytest.raises(StudyError, match=f"^faulty:my_map, on question {examples[0].key} [^\n]*{message}[^\n]*$"):
        own_explainer("faulty:my_map", reader).maps(reader.prepare(examples))
    sys.modules.pop("faulty")


def test_a_given_run_brings_its_own_reader_and_recipe():
    settings = load_settings("mini", [f"run={RUN}", "recipe.box_ranking=true"])
    assert (settings.reader.model, settings.train.seeds) == ("mini-reader", [0])
    assert settings.recipe.box_ranking
    with pytest.raises(StudyError, match="recipe.prior_weight acts in training"):
        load_settings("mini", ["run=shipped", "recipe.prior_weight=1"])


@pytest.mark.parametrize(
    "encoding, question, answer",
    [
        ("cp1250", "Kde sídlí příjemce zásilky?", "Žďár nad Sázavou"),
        ("cp1251", "Какой город указан в счёте?", "Москва"),
        ("mac_roman", "Où la société a-t-elle été créée?", "Besançon"),
        ("shift_jis", "請求書の発行地はどこですか", "東京"),
        ("gbk", "这张发票是在哪个城市开的", "北京"),
    ],
)
def test_a_csv_in_another_code_page_is_read_as_typed_and_its_encoding_is_named(tmp_path, encoding, question, answer):
    (example,) = questions(tmp_path, f"page,question,answer\r\na.png,{question},{answer}\r\n".encode(encoding))["test"]
    read_questions("shop", tmp_path / "questions.csv", notes := [])
    assert (example.question, example.answers) == (question, (answer,)) and "questions.csv was read as" in notes[0]


@pytest.mark.parametrize(
    "line, answer",
    [('a.png,Address?,"Mill Lane,\nLeith, EH6, UK",d', "Mill Lane, Leith, EH6, UK"), ("a.png,Fee?,$5,100", "$5")],
)
def test_valid_csv_loads(tmp_path, line, answer):
    (example,) = questions(tmp_path, f"page,question,answer,document\n{line}\n")["test"]
    assert example.answers == (answer,)


def test_a_name_in_two_unicode_forms_is_one_document(tmp_path):
    lines = [f"a.png,{form}?,A,{unicodedata.normalize(form, 'reçu')}\n" for form in ("NFC", "NFD")]
    found = questions(tmp_path, "page,question,answer,document\n" + "".join(lines))["test"]
    assert [example.document_id for example in found] == ["reçu"] * 2


def workbook(folder, fill):
    (folder / "a.png").touch()
    with xlsxwriter.Workbook(path := folder / "questions.xlsx") as book:
        sheet = book.add_worksheet("first")
        sheet.write_row(0, 0, ["page", "question", "answer", "note"])
        sheet.write_row(1, 0, ["a.png", "Total?", "1", "=1/0"])
        fill(book, sheet)
    return path


def second_sheet(book, _):
    sheet = book.add_worksheet("more")
    sheet.write_row(0, 0, ["page", "question", "answer"])
    sheet.write_row(1, 0, ["a.png", "Tax?", "2"])


@pytest.mark.parametrize(
    "fill, message",
    [
        (lambda _, sheet: sheet.write_formula("C2", "=2+3"), "cell C2 is a formula with no stored value"),
        (lambda _, sheet: sheet.write_formula("C2", "=NA()", None, "#N/A"), "cell C2 holds the error #N/A"),
        (second_sheet, "header on the sheets 'first' and 'more'"),
    ],
)
def test_a_workbook_that_would_be_misread_is_refused_by_its_cell_or_sheet(tmp_path, fill, message):
    with pytest.raises(StudyError, match=message):
        read_questions("shop", workbook(tmp_path, fill))


def test_a_formulas_stored_value_is_read_and_broken_xml_is_named(tmp_path):
    path = workbook(tmp_path, lambda _, sheet: sheet.write_formula("C2", "=2+3", None, 5))
    assert read_questions("shop", path)["test"][0].answers == ("5",)
    with zipfile.ZipFile(path) as whole, zipfile.ZipFile(tmp_path / "broken.xlsx", "w") as broken:
        for name in whole.namelist():
            broken.writestr(name, whole.read(name)[: -30 if "sheet1" in name else None])
    with pytest.raises(StudyError, match="broken.xlsx is no whole workbook"):
        read_questions("shop", tmp_path / "broken.xlsx")


@pytest.mark.parametrize("module, message", [(tables, "is larger than"), (workbooks, "unpacks to over")])
def test_a_table_past_the_limit_is_refused(tmp_path, monkeypatch, module, message):
    monkeypatch.setattr(module, "MOST_BYTES", 1000)
    with pytest.raises(StudyError, match=message):
        read_questions("shop", workbook(tmp_path, lambda *_: None))


@pytest.mark.parametrize("field", ["answer_boxes", "context_boxes", "value_boxes", "label_boxes"])
def test_boxes_on_another_scale_are_refused(examples, field):
    with pytest.raises(StudyError, match="as shares from 0 to 1"):
        replace(examples[0], **{field: [(120, 300, 250, 340)]})
    assert getattr(replace(examples[0], **{field: [[0, 0, 1, 1]]}), field) == ((0, 0, 1, 1),)


@pytest.mark.parametrize("shape", [(1, 3, 4), (3, 4, 1), (1, 1, 3, 4)])
def test_a_map_may_have_axes_of_length_one(reader, examples, shape):
    batch, values = reader.prepare(examples[:1]), np.arange(12.0)
    plain, other = (from_function(lambda *_, s=s: values.reshape(s), "f", reader).maps(batch) for s in ((3, 4), shape))
    assert plain.any() and np.array_equal(plain, other)


def test_a_constant_map_gets_a_note(reader, examples):
    rows = []
    for name, values in {"flat": [[7, 7]], "sloping": [[0, 1]]}.items():
        explainer = from_function(lambda *_, values=values: values, name, reader)
        rows += evaluate_batch(reader.prepare(examples), explainer, {"none": (None, [Selection(area=0.1)])}, Rules())
    told = constant_maps(pd.DataFrame(rows), ["flat", "sloping"])
    assert told.startswith("The map of flat is constant on 6 of 6 questions") and "sloping" not in told


@pytest.mark.parametrize("draw", [lambda table: curves(table, "area", ["anls"]), lambda table: bars(table, ["anls"])])
def test_a_name_that_starts_with_an_underscore_is_in_the_legend(draw):
    table = pd.DataFrame({"method": ["docvxqa", "_mine"], "dataset": "d", "area": 0.1, "anls": 0.5})
    assert [text.get_text().strip() for text in draw(table).legends[0].texts] == ["docvxqa", "_mine"]


@pytest.mark.parametrize("shape, is_refused", [((22, 9), True), ((9, 22), False), ((16, 16), False), ((4, 6), False)])
def test_a_map_that_looks_transposed_is_refused(reader, shape, is_refused):
    page = Image.open(ROOT / "samples/mini-invoice.png")
    batch = reader.prepare([Example("d", "q", "", "", "What net?", ("1",), lambda: page)])
    explainer = from_function(lambda *_: np.random.default_rng(0).random(shape), "mine:f", reader)
    with pytest.raises(StudyError, match="looks transposed.*resize it") if is_refused else nullcontext():
        assert explainer.maps(batch).shape == batch.real.shape


@pytest.mark.parametrize(
    "setting, body, message",
    [
        (
            "head",
            "lambda features: torch.nn.Conv2d(features, 2, 1)",
            r"the shape \(2, 2, 6, 7\).*\(batch, 1, rows, col",
        ),
        ("head", "lambda features: torch.nn.Linear(features, 1)", "The head parts:f failed"),
        ("minimality", "lambda mask: mask.mean((1, 2))", "must return a scalar"),
        ("minimality", "lambda mask: (mask - 2).log().mean()", "would not be finite"),
    ],
)
def test_a_faulty_head_or_penalty_stops_with_one_line_before_any_work(study_copy, setting, body, message):
    (study_copy / "parts.py").write_text(f"import torch\nf = {body}")
    said = run_study("repro", "PROFILE=smoke", f"SET=recipe.{setting}=parts:f", folder=study_copy).stderr
    assert re.fullmatch(f"docvxqa: [^\n]*{message}[^\n]*\n", said) and not (study_copy / "outputs").exists()
