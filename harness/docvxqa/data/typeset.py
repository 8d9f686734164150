"""Receipts set in type on a grid: a line to a row of patches, and up to eight letters of one word to a patch."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from docvxqa.data.glyphs import ALPHABET, typeset
from PIL import Image
from vxqa.example import Word
from vxqa.grid import Box

LETTERS = 8  # in a patch
COLUMNS = 7  # patches in a row
HEADER_ROWS = 2  # which hold the question
MOST_ROWS = 28  # of a page that the small models can read


class Printed(NamedTuple):
    """A word on a line, before it has a place on the grid."""

    text: str
    across: float = 0.0  # where it would like to start, as a share of the line


class Placed(NamedTuple):
    text: str
    row: int
    col: int


def width_of(text: str) -> int:
    return math.ceil(len(text) / LETTERS)


@dataclass(frozen=True)
class TypesetPage:
    placed: tuple[Placed, ...]

    @property
    def rows(self) -> int:
        return 1 + max(word.row for word in self.placed)

    def lines(self) -> list[str]:
        lines = [" " * (COLUMNS * LETTERS)] * self.rows
        for text, row, col in self.placed:
            start = col * LETTERS
            lines[row] = lines[row][:start] + text + lines[row][start + len(text) :]
        return lines

    def __call__(self) -> Image.Image:
        return Image.fromarray(typeset(self.lines()))

    def boxes(self, words: Iterable[Placed]) -> tuple[Box, ...]:
        """Of their whole patches."""
        rows = self.rows
        return tuple(
            (col / COLUMNS, row / rows, (col + width_of(text)) / COLUMNS, (row + 1) / rows) for text, row, col in words
        )

    def words(self) -> tuple[Word, ...]:
        return tuple(Word(word.text, box) for word, box in zip(self.placed, self.boxes(self.placed), strict=True))


def printable(text: str) -> str:
    return "".join(letter if letter in ALPHABET else "?" for letter in text)[: COLUMNS * LETTERS]


def wrapped(line: Sequence[Printed]) -> list[list[int]]:
    """The numbers of the words on each row. The last word is mostly a price, so it stays with the line's start."""
    rows, waiting = [], list(range(len(line)))
    while waiting:
        row, waiting = waiting, []
        while sum(width_of(printable(line[i].text)) for i in row) > COLUMNS:
            waiting.insert(0, row.pop(-2 if len(row) > 2 else -1))
        rows.append(row)
    return rows


def set_line(line: Sequence[Printed], first_row: int) -> list[Placed]:
    """Each word's place, in the line's order. A word moves left if those after it need the room."""
    placed = {}
    for row, numbers in enumerate(wrapped(line), first_row):
        texts = [printable(line[i].text) for i in numbers]
        needed, col = sum(map(width_of, texts)), 0
        for i, text in zip(numbers, texts, strict=True):
            col = max(col, min(int(line[i].across * COLUMNS), COLUMNS - needed))
            placed[i] = Placed(text, row, col)
            col += width_of(text)
            needed -= width_of(text)
    return [placed[i] for i in range(len(line))]


def set_lines(lines: Iterable[Sequence[Printed]]) -> TypesetPage:
    """Its words keep the order in which they are given."""
    placed: list[Placed] = []
    for line in lines:
        placed += set_line(line, 1 + max((word.row for word in placed), default=-1))
    return TypesetPage(tuple(placed))


def header_text(question: str) -> str:
    """Each word starts a patch. It is longer than the header if the question does not fit."""
    words = map(printable, question.strip().rstrip("?").split())
    return "".join(word.ljust(width_of(word) * LETTERS) for word in words).ljust(HEADER_ROWS * COLUMNS * LETTERS)


def fits_header(question: str) -> bool:
    return len(header_text(question)) == HEADER_ROWS * COLUMNS * LETTERS


def header_picture(question: str) -> np.ndarray:
    text, width = header_text(question), COLUMNS * LETTERS
    return typeset([text[row * width : (row + 1) * width] for row in range(HEADER_ROWS)])
