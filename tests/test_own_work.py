"""Users' own files, as they really are: questions from a spreadsheet, and functions with mistakes in them."""

import csv
import sys

import openpyxl
import pytest
import tiny
from docvxqa.core.errors import StudyError
from docvxqa.data.user_questions import questions_file, read_questions
from docvxqa.experiment.user_explainers import own_explainer
from docvxqa.store.profiles import load_settings
from test_stored_files import RUN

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
        ("", "must start with a header"),
        (CLEAN + "a.png,Total?,1,200\n", "line 5 has a cell under no heading"),
        (CLEAN + 'a.png,Total?,"12\nb.png,Date?,May\n', "never closed"),
        (CLEAN + 'a.png,Size?,"12\nb.png,Width?,5"\n', "line 5 has a quote that is never closed"),
        ("page,question,answer,document\na.png,Total?,$1,250.00\n", "line 2 has an amount that its comma splits"),
        ("page,question,answer,page_number\na.png,Q,A,2\n", "line 2: the page_number is '2'"),
        (CLEAN + "a.png,Total?,\n", "line 5 has no answer"),
        (CLEAN + "c.png,Total?,1\n", "c.png is missing"),
        ("page,question,answer,answer\n", "two columns named answer"),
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
    assert (settings.reader.model, settings.recipe.warm_start, settings.train.seeds) == ("mini-reader", False, [0])
    assert settings.recipe.box_ranking
    with pytest.raises(StudyError, match="recipe.prior_weight acts in training"):
        load_settings("mini", ["run=shipped", "recipe.prior_weight=1"])
