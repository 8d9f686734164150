"""The cells of a workbook, as text. One whose text is in doubt is refused."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import openpyxl
from docvxqa.core.errors import StudyError, first_line
from openpyxl.cell.read_only import EMPTY_CELL

MOST_BYTES = 200_000_000  # once it is unpacked
MOST_COLUMNS = 100  # a format alone can stand in column 16,384, and each line would be padded to there
Cells = list[tuple[int, tuple[Any, ...]]]  # each line that has any, with its number


def sheets_of(path: Path, formulas: bool) -> Iterator[tuple[str, Cells]]:
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=not formulas)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs note a wrong size
            lines = enumerate(sheet.iter_rows(max_col=MOST_COLUMNS), 1)
            yield sheet.title, [(n, line) for n, line in lines if any(cell.value is not None for cell in line)]


def fault_of(cell: Any, stored: Any) -> str | None:
    """`stored` is the same cell, with a formula's last result in its place."""
    if stored.data_type == "e":
        return f"holds the error {stored.value}. Mend it"
    if cell.data_type == "f" and stored.data_type == "n" and not stored.value:  # programs that compute nothing store 0
        return "is a formula with no stored value but 0. Type its value, or paste the values in its place"
    if stored.value is not None and stored.data_type != "s" and stored.number_format not in ("General", "@", "0"):
        return "is a formatted number or a date, which has no one spelling. Format it as Text, and type it again"
    return None


def read_workbook(path: Path) -> Iterator[tuple[str, list[tuple[int, list[str]]], dict[tuple[int, int], str]]]:
    """Each sheet's name, its lines, and what is wrong with any cell, by its line and its column."""
    try:
        with zipfile.ZipFile(path) as parts:
            if sum(part.file_size for part in parts.infolist()) > MOST_BYTES:
                raise StudyError(f"{path} unpacks to over {MOST_BYTES // 10**6} MB. Save the questions alone, as CSV.")
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it cannot keep
            typed = dict(sheets_of(path, formulas=True))
            has_formulas = any(c.data_type == "f" for lines in typed.values() for _, line in lines for c in line)
            stored = dict(sheets_of(path, formulas=False)) if has_formulas else typed
    except (zipfile.BadZipFile, SyntaxError, LookupError, ValueError, TypeError, OSError) as error:
        raise StudyError(f"{path} is no whole workbook ({first_line(error)}). Save it again.") from error
    for name, lines in typed.items():
        results, rows, faults = dict(stored[name]), [], {}
        for number, line in lines:
            shown = results.get(number) or [EMPTY_CELL] * len(line)
            rows.append((number, ["" if cell.value is None else str(cell.value) for cell in shown]))
            for column, (cell, result) in enumerate(zip(line, shown, strict=True)):
                if fault := fault_of(cell, result):
                    faults[number, column] = f"{path}, sheet {name!r}, cell {cell.coordinate} {fault}."
        yield name, rows, faults
