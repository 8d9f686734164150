"""A user's own questions: a table beside its pages, or a function."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from docvxqa.core.errors import StudyError
from docvxqa.data.answers import accepted_answers
from docvxqa.data.pages import PageFile, on_disk, open_document
from docvxqa.data.splits import Splits
from docvxqa.store.files import fingerprint
from docvxqa.store.tables import read_table
from docvxqa.store.user_code import blaming, user_object
from vxqa.example import SPLITS, Example

REQUIRED = ("page", "question", "answer")
ANSWER_COLUMN = re.compile(r"answer[ _-]?\d*")
SEVERAL_PAGES = (".pdf", ".tif", ".tiff")


def questions_file(folder: Path) -> Path | None:
    found = sorted(path for path in folder.glob("*") if path.stem.lower() == "questions" and path.is_file())
    usable = [path for path in found if path.suffix.lower() in (".csv", ".xlsx")]
    if len(usable) > 1:
        raise StudyError(f"{folder} has both {usable[0].name} and {usable[1].name}. Keep the one that is current.")
    if found and not usable:
        raise StudyError(f"{found[0]} is of a kind that is not read. Save it as questions.csv or questions.xlsx.")
    return usable[0] if usable else None


def page_number_in(cells: dict[str, str], place: str, count: Callable[[], int]) -> int:
    given = next((cell for name, cell in cells.items() if re.fullmatch(r"page[ _-]?number", name)), "")
    if not given and count() > 1:
        raise StudyError(f"{place}: {cells['page']} has {count()} pages. Name one in a column page_number.")
    number = re.fullmatch(r"([0-9]+)(?:[.,]0)?", given or "1")
    if not number or not 1 <= int(number[1]) <= count():
        raise StudyError(f"{place}: the page_number is {given!r}. Give one from 1 to {count()}.")
    return int(number[1])


def read_questions(name: str, path: Path) -> Splits:
    answers: dict[tuple[str, int, str], list[str]] = defaultdict(list)
    document_of: dict[str, str] = {}
    split_of: dict[str, str] = {}

    @cache
    def page_count(file: Path) -> int:
        return open_document(file).count() if file.suffix.lower() in SEVERAL_PAGES else 1

    for place, cells in read_table(path, REQUIRED):
        if empty := [column for column in REQUIRED if not cells[column]]:
            raise StudyError(f"{place} has no {empty[0]}. Fill it in, or delete the line.")
        page = unicodedata.normalize("NFC", Path(cells["page"].replace("\\", "/")).as_posix())
        if not (file := on_disk(path.parent / page)).is_file():
            raise StudyError(f"{place}: the page {file} is missing. Put it there.")
        if (split := cells.get("split", "").lower() or "test") not in SPLITS:
            raise StudyError(f"{place}: the split is {split!r}. Use {', '.join(SPLITS)}, or leave it empty.")
        if document_of.setdefault(page, document := cells.get("document") or page) != document:
            raise StudyError(f"{place}: {page} is also in the document {document_of[page]!r}. Name one on every line.")
        if split_of.setdefault(document, split) != split:
            raise StudyError(f"{place}: {document} is also in {split_of[document]}. Keep a document in one split.")
        number = page_number_in(cells, place, partial(page_count, file))
        typed = [" ".join(cell.split()) for column, cell in cells.items() if cell and ANSWER_COLUMN.fullmatch(column)]
        answers[page, number, " ".join(cells["question"].split())] += accepted_answers(typed)
    splits: Splits = {split: [] for split in SPLITS}
    for (page, number, question), accepted in answers.items():
        page_id = page if number == 1 else f"{page}#{number}"
        names = (f"{page_id}-{fingerprint(question)[:8]}", document_of[page], page_id)
        load = PageFile(on_disk(path.parent / page), number, may_turn=True)
        splits[split_of[document_of[page]]].append(Example(name, *names, question, tuple(sorted(set(accepted))), load))  # type: ignore[index]
    return splits


def from_function(setting: str) -> Splits:
    source = user_object(setting)
    with blaming(f"The source {setting}"):
        splits = {split: [replace(example, dataset=setting) for example in source(split)] for split in SPLITS}
    keys = [example.key for examples in splits.values() for example in examples]
    if len(set(keys)) < len(keys):
        raise StudyError(f"The source {setting} gives two questions one id. Give each its own question_id.")
    documents = [{example.document_id for example in examples} for examples in splits.values()]
    if len(set().union(*documents)) < sum(map(len, documents)):
        raise StudyError(f"The source {setting} has a document in two splits. Keep each document in one.")
    return splits
