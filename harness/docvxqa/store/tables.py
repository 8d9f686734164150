"""A table that a person has typed or saved: a CSV file in a spreadsheet's own dialect, or a workbook."""

import csv
import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

import openpyxl
from bs4 import UnicodeDammit
from docvxqa.core.errors import StudyError, first_line

Rows = list[tuple[int, list[str]]]  # each with its line's number
SEPARATORS = ",;\t|"
TITLE_LINES = 10  # that may stand above the header
SPLIT_AMOUNT = re.compile(r"[$€£¥] ?\d{1,3},\d{3}\b|(?<![\d.])\d{1,3},\d{3}\.\d|\d,\d\d ?[$€£¥]")


def header_in(rows: Rows, required: Sequence[str]) -> int | None:
    lowered = ({cell.lower() for cell in row} for _, row in rows[:TITLE_LINES])
    return next((place for place, cells in enumerate(lowered) if set(required) <= cells), None)


def workbook_rows(path: Path, required: Sequence[str]) -> Rows:
    """Of the first sheet that has the header. How a formatted number or a date looks depends on who opens it."""
    try:
        sheets = openpyxl.load_workbook(path, data_only=True).worksheets
    except (zipfile.BadZipFile, KeyError, ValueError) as error:
        raise StudyError(f"{path} is no whole workbook ({first_line(error)}). Save it again.") from error
    for sheet in sheets:
        lines = [line for line in sheet.iter_rows() if any(cell.value is not None for cell in line)]
        rows = [(line[0].row, ["" if c.value is None else str(c.value).strip() for c in line]) for line in lines]
        if (start := header_in(rows, required)) is None:
            continue
        for line in lines[start + 1 :]:
            for name, cell in zip(rows[start][1], line, strict=True):
                is_formatted = cell.data_type != "s" and cell.number_format not in ("General", "@", "0")
                if name.lower().startswith(tuple(required)) and cell.value is not None and is_formatted:
                    raise StudyError(
                        f"{path}, cell {cell.coordinate} is a formatted number or a date, which has no one spelling. "
                        "Format the column as Text, and type it as the page has it."
                    )
        return rows
    return []


def csv_rows(path: Path, required: Sequence[str]) -> Rows:
    """The header's own punctuation tells the separator."""
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    lines = [f"{line}\n" for line in re.split(r"\r\n|\r|\n", text)]
    for mark in SEPARATORS:
        firsts = [
            (0, [cell.strip(' "\r\n\t') for cell in line.split(mark)]) for line in lines if line.strip(f"{mark} \n")
        ]
        if header_in(firsts, required) is None:
            continue
        reader = csv.reader([*lines, "\n"], delimiter=mark, skipinitialspace=True)
        rows: Rows = []
        number = 1
        try:
            for row in reader:
                typed = "".join(lines[number - 1 : reader.line_num])
                is_open = reader.line_num > len(lines) and any(row)  # only an open quote reads on into the added line
                if is_open or any(
                    part.count(mark) >= len(required) - 1 for cell in row for part in cell.split("\n")[1:]
                ):
                    raise StudyError(
                        f"{path}, line {number} has a quote that is never closed there. Close it, or double it."
                    )
                if mark == "," and any(not any(found in cell for cell in row) for found in SPLIT_AMOUNT.findall(typed)):
                    raise StudyError(
                        f"{path}, line {number} has an amount that its comma splits. Put quotes around it."
                    )
                rows += [(number, [cell.strip() for cell in row])] * bool("".join(row).strip())
                number = reader.line_num + 1
        except csv.Error as error:
            raise StudyError(
                f"{path}, line {number} cannot be read ({first_line(error)}). Check its quotes."
            ) from error
        return rows
    return []


def read_table(path: Path, required: Sequence[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Where each line is, and its cells by their headings in lower case."""
    rows = (workbook_rows if path.suffix.lower() == ".xlsx" else csv_rows)(path, required)
    if (start := header_in(rows, required)) is None:
        raise StudyError(f"{path} must start with a header that names {', '.join(required)}. Add it.")
    header = [cell.lower() for cell in rows[start][1]]
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise StudyError(f"{path} has two columns named {twice[0]}. Keep one, or rename the other.")
    for number, row in rows[start + 1 :]:
        place = f"{path}, line {number}"
        if any(cell for name, cell in zip_longest(header, row) if not name):
            raise StudyError(f"{place} has a cell under no heading. Put quotes around a text that holds the separator.")
        yield place, {name: cell or "" for name, cell in zip_longest(header, row) if name}
