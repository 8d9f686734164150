"""A table that a person has typed or saved: a CSV file in a spreadsheet's own dialect, or a workbook."""

import csv
import io
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path

import chardet
from docvxqa.core.errors import StudyError, first_line
from docvxqa.store.workbooks import read_workbook

Rows = list[tuple[int, list[str]]]  # each with its line's number
SEPARATORS = ",;\t|"
TITLE_LINES = 10  # that may stand above the header
MOST_BYTES = 50_000_000


def header_in(rows: Rows, required: Sequence[str]) -> int | None:
    lowered = ({cell.strip().lower() for cell in row} for _, row in rows[:TITLE_LINES])
    return next((place for place, cells in enumerate(lowered) if set(required) <= cells), None)


def workbook_rows(path: Path, required: Sequence[str], used: Sequence[str]) -> Rows:
    """Of the one sheet that has the header."""
    found = {}
    for name, rows, faults in read_workbook(path):
        if (start := header_in(rows, required)) is not None and rows[start + 1 :]:
            (first, header), found[name] = rows[start], rows
            columns = [i for i, heading in enumerate(header) if heading.strip().lower().startswith(tuple(used))]
            for (number, column), fault in faults.items():
                if number > first and column in columns:
                    raise StudyError(fault)
    if len(found) > 1:
        raise StudyError(f"{path} has the header on the sheets {' and '.join(map(repr, found))}. Put all on one.")
    return next(iter(found.values()), [])


def text_of(path: Path, notes: list[str]) -> str:
    content = path.read_bytes()
    encoding = chardet.detect(content, max_bytes=len(content) + 1)["encoding"] or "utf-8"
    if not encoding.lower().startswith(("utf", "ascii")):
        notes.append(f"{path.parent.name}/{path.name} was read as {encoding}. If that is wrong, save it as UTF-8.")
    try:
        return content.decode(encoding)
    except UnicodeError as error:
        raise StudyError(f"{path} is no text in any one encoding. Save it as CSV UTF-8.") from error


def csv_rows(path: Path, required: Sequence[str], notes: list[str]) -> Rows:
    """The header's own punctuation tells the separator."""
    lines = io.StringIO(text_of(path, notes), newline=None).readlines()
    for mark in SEPARATORS:
        filled = islice((line for line in lines if line.strip(f"{mark} \n")), TITLE_LINES)
        if header_in([(0, line.replace('"', "").split(mark)) for line in filled], required) is None:
            continue
        reader = csv.reader(lines, delimiter=mark, skipinitialspace=True, strict=True)
        rows, number = Rows(), 1
        try:
            for row in reader:
                if "".join(row).strip():
                    rows.append((number, row))
                number = reader.line_num + 1
        except csv.Error as error:
            raise StudyError(
                f"{path}, line {number} cannot be read ({first_line(error)}). Close its quote, or double it."
            ) from error
        return rows
    return []


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), notes: list[str] | None = None
) -> Iterator[tuple[str, dict[str, str]]]:
    """Where each line is, and its cells by their headings in lower case. `notes` is told of a guessed encoding."""
    if path.stat().st_size > MOST_BYTES:
        raise StudyError(f"{path} is larger than {MOST_BYTES // 10**6} MB. Split it into several data sets.")
    if path.suffix.lower() == ".xlsx":
        rows = workbook_rows(path, required, [*required, *optional])
    else:
        rows = csv_rows(path, required, [] if notes is None else notes)
    if (start := header_in(rows, required)) is None or not any(any(row) for _, row in rows[start + 1 :]):
        raise StudyError(f"{path} must have a header that names {', '.join(required)}, and lines under it. Add them.")
    header, name = [cell.strip().lower() for cell in rows[start][1]], str(path)
    if twice := [heading for heading in header if heading and header.count(heading) > 1]:
        raise StudyError(f"{path} has two columns named {twice[0]}. Keep one, or rename the other.")
    for number, row in rows[start + 1 :]:
        place = f"{name}, line {number}"
        cells = list(zip_longest(header, (unicodedata.normalize("NFC", cell).strip() for cell in row), fillvalue=""))
        if any(cell for heading, cell in cells if not heading):
            raise StudyError(f"{place} has a cell under no heading. Put quotes around a text that holds the separator.")
        if any(cell for _, cell in cells):
            yield place, {heading: cell for heading, cell in cells if heading}
