"""A user's own questions: a CSV beside its pages, or a function."""

import csv
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path

from docvxqa.core.errors import StudyError, first_line
from docvxqa.core.example import SPLITS, Example
from docvxqa.data.answers import accepted_answers
from docvxqa.data.pages import PageFile, on_disk
from docvxqa.data.splits import Splits
from docvxqa.store.files import fingerprint
from docvxqa.store.own_code import blaming, own_object

REQUIRED, OPTIONAL = ("page", "question", "answer"), ("document", "split")


def read_lines(path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """Where each line is, and its cells. The header's own punctuation tells the separator."""
    try:
        lines = [*path.read_text(encoding="utf-8-sig").split("\n"), ""]
        readers = {
            mark: csv.reader((f"{line}\n" for line in lines), delimiter=mark, skipinitialspace=True) for mark in ",;\t"
        }
        for reader in readers.values():
            rows = ([cell.strip() for cell in row] for row in reader if "".join(row).strip())
            starts = ([cell.lower() for cell in row] for row in islice(rows, 10))  # a title may stand above it
            if header := next((row for row in starts if set(REQUIRED) <= set(row)), []):
                break
        else:
            raise StudyError(
                f"{path} must start with a header that names {', '.join(REQUIRED)}. Add it, and save as CSV UTF-8."
            )
        if twice := [name for name in (*REQUIRED, *OPTIONAL) if header.count(name) > 1]:
            raise StudyError(f"{path} has two columns named {twice[0]}. Keep one, with a line for each value.")
        for row in rows:
            place = f"{path}, line {reader.line_num}"
            if any(cell for name, cell in zip_longest(header, row) if not name):
                raise StudyError(
                    f"{place} has a cell under no heading. Put quotes around a text that holds the separator."
                )
            if reader.line_num == len(lines):  # only an open quote reads on into the added line
                raise StudyError(f"{path} has a quote that is never closed. Close it.")
            yield place, dict.fromkeys((*REQUIRED, *OPTIONAL), "") | dict(zip(header, row, strict=False))
    except (UnicodeDecodeError, csv.Error) as error:
        raise StudyError(f"{path} is not UTF-8 text ({first_line(error)}). Save it as CSV UTF-8.") from error


def read_csv(name: str, folder: Path) -> Splits:
    answers: dict[tuple[str, str], list[str]] = defaultdict(list)
    document_of: dict[str, str] = {}
    split_of: dict[str, str] = {}
    for place, cells in read_lines(folder / "questions.csv"):
        if empty := [column for column in REQUIRED if not cells[column]]:
            raise StudyError(f"{place} has no {empty[0]}. Fill it in, or delete the line.")
        page, split = Path(cells["page"].replace("\\", "/")).as_posix(), cells["split"].lower() or "test"
        if not on_disk(folder / (page := unicodedata.normalize("NFC", page))).is_file():
            raise StudyError(f"{place}: the page {folder / page} is missing. Put it there.")
        if split not in SPLITS:
            raise StudyError(f"{place}: the split is {split!r}. Use {', '.join(SPLITS)}, or leave it empty.")
        if document_of.setdefault(page, document := cells["document"] or page) != document:
            raise StudyError(f"{place}: {page} is also in the document {document_of[page]!r}. Name one on every line.")
        if split_of.setdefault(document, split) != split:
            raise StudyError(f"{place}: {document} is also in {split_of[document]}. Keep a document in one split.")
        answers[page, " ".join(cells["question"].split())] += accepted_answers([" ".join(cells["answer"].split())])
    splits: Splits = {split: [] for split in SPLITS}
    for (page, question), accepted in answers.items():
        names = (f"{page}-{fingerprint(question)[:8]}", document_of[page], page)
        example = Example(name, *names, question, tuple(sorted(set(accepted))), PageFile(on_disk(folder / page)))
        splits[split_of[document_of[page]]].append(example)  # type: ignore[index]
    return splits


def from_function(setting: str) -> Splits:
    source = own_object(setting)
    with blaming(f"The source {setting}"):
        splits = {split: [replace(example, dataset=setting) for example in source(split)] for split in SPLITS}
    keys = [example.key for examples in splits.values() for example in examples]
    if len(set(keys)) < len(keys):
        raise StudyError(f"The source {setting} gives two questions one id. Give each its own question_id.")
    documents = [{example.document_id for example in examples} for examples in splits.values()]
    if len(set().union(*documents)) < sum(map(len, documents)):
        raise StudyError(f"The source {setting} has a document in two splits. Keep each document in one.")
    return splits
