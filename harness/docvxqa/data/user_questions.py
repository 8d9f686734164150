"""A user's own questions: a table beside its pages, or a function."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from docvxqa.core.errors import StudyError
from docvxqa.data.answers import accepted_answers
from docvxqa.data.pages import PageFile, on_disk, open_document
from docvxqa.data.splits import Splits
from docvxqa.store.contents import content_hash
from docvxqa.store.files import fingerprint
from docvxqa.store.tables import read_table
from docvxqa.store.user_code import blaming, user_object
from vxqa.example import SPLITS, Example

REQUIRED = ("page", "question", "answer")
MOST_CHARACTERS = 1000  # of a question, and of an answer
SEVERAL_PAGES = (".pdf", ".tif", ".tiff")


def questions_file(folder: Path) -> Path | None:
    found = sorted(path for path in folder.glob("*") if path.stem.lower() == "questions" and path.is_file())
    usable = [path for path in found if path.suffix.lower() in (".csv", ".xlsx")]
    if len(usable) > 1:
        raise StudyError(f"{folder} has both {usable[0].name} and {usable[1].name}. Keep the one that is current.")
    if found and not usable:
        raise StudyError(f"{found[0]} is of a kind that is not read. Save it as questions.csv or questions.xlsx.")
    return usable[0] if usable else None


def page_number_in(given: str, count: int, page: str, place: str) -> int:
    if not given and count > 1:
        raise StudyError(f"{place}: {page} has {count} pages. Name one in a column page_number.")
    number = re.fullmatch(r"([0-9]{1,9})(?:[.,]0)?", given or "1")
    if not number or not 1 <= int(number[1]) <= count:
        raise StudyError(f"{place}: the page_number is {given!r}. Give one from 1 to {count}.")
    return int(number[1])


@cache
def columns_like(pattern: str, header: tuple[str, ...]) -> list[str]:
    return [column for column in header if re.fullmatch(pattern, column)]


def read_questions(name: str, path: Path, notes: list[str] | None = None) -> Splits:
    answers: dict[tuple[str, int, str], list[str]] = defaultdict(list)
    document_of: dict[str, str] = {}
    split_of: dict[str, str] = {}

    @cache
    def located(typed: str) -> tuple[str, Path, int]:
        """A page's name, its file and the number of pages in that, which is 0 if it is missing."""
        page = Path(typed.replace("\\", "/")).as_posix()
        if not os.path.isfile(file := on_disk(path.parent / page)):  # noqa: PTH113 (a name may be too long for one)
            return page, file, 0
        return page, file, open_document(file).count() if page.lower().endswith(SEVERAL_PAGES) else 1

    for place, cells in read_table(path, REQUIRED, ("document", "split"), notes):
        if empty := [column for column in REQUIRED if not cells[column]]:
            raise StudyError(f"{place} has no {empty[0]}. Fill it in, or delete the line.")
        if long := [column for column in REQUIRED if len(cells[column]) > MOST_CHARACTERS]:
            raise StudyError(f"{place}: the {long[0]} has over {MOST_CHARACTERS:,} characters. Shorten it.")
        page, file, count = located(cells["page"])
        if not count:
            raise StudyError(f"{place}: the page {file} is missing. Put it there.")
        if (split := cells.get("split", "").lower() or "test") not in SPLITS:
            raise StudyError(f"{place}: the split is {split!r}. Use {', '.join(SPLITS)}, or leave it empty.")
        if document_of.setdefault(page, document := cells.get("document") or page) != document:
            raise StudyError(f"{place}: {page} is also in the document {document_of[page]!r}. Name one on every line.")
        if split_of.setdefault(document, split) != split:
            raise StudyError(f"{place}: {document} is also in {split_of[document]}. Keep a document in one split.")
        given = next((cells[column] for column in columns_like(r"page[ _-]?number", tuple(cells))), "")
        typed = [" ".join(cells[column].split()) for column in columns_like(r"answer[ _-]?\d*", tuple(cells))]
        asked = page, page_number_in(given, count, page, place), " ".join(cells["question"].split())
        answers[asked] += accepted_answers(filter(None, typed))
    splits: Splits = {split: [] for split in SPLITS}
    for (page, number, question), accepted in answers.items():
        page_id = page if number == 1 else f"{page}#{number}"
        names = (f"{page_id}-{fingerprint(question)[:8]}", document_of[page], page_id)
        load = PageFile(located(page)[1], number, may_turn=True)
        splits[split_of[document_of[page]]].append(Example(name, *names, question, tuple(sorted(set(accepted))), load))  # type: ignore[index]
    return splits


@lru_cache(maxsize=8)
def remembered_questions(name: str, path: Path, place_and_content: tuple[Path, str]) -> tuple[Splits, list[str]]:
    notes: list[str] = []
    return read_questions(name, path, notes), notes


def questions_and_notes(name: str, path: Path) -> tuple[Splits, list[str]]:
    """Each notebook of a run opens the table anew, and a large one takes seconds to read."""
    return remembered_questions(name, path, (path.resolve(), content_hash(path)))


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
