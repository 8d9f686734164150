"""Generated documents: forms of key-value fields, and invoices whose values need a row and a column."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from docvxqa.data.glyphs import CHARS_PER_PATCH, PATCH_HEIGHT, typeset
from scipy.ndimage import gaussian_filter
from vxqa.grid import Box

Kind = Literal["forms", "invoices"]
KINDS: tuple[Kind, ...] = ("forms", "invoices")
SHAPES = ((12, 8), (11, 9), (9, 11), (8, 12))  # rows and columns of patches; none is square

# What each label's values look like: 9 is a digit, 1 a digit above zero, 2 a digit up to two, A a letter.
KEYS = {
    "Account": "1999", "Amount": "$199", "Balance": "$199", "Branch": "A999", "Budget": "$199", "Code": "A999",
    "Date": "1/21", "Deposit": "$199", "Desk": "199", "Expiry": "1/21", "Grade": "A-19", "Issued": "1/21",
    "Order": "1999", "Permit": "A999", "Phone": "1999", "Policy": "1999", "Refund": "$199", "Room": "199",
    "Route": "A-19", "Salary": "$199", "Serial": "1999", "Ticket": "1999", "Total": "$199", "Zone": "A-19",
}  # fmt: skip
COLUMNS = {"Qty": "199", "Rate": "1.99", "Tax": "$19", "Net": "$199", "Cost": "$199", "Fee": "$19"}
ITEMS = (
    "Bolts", "Cables", "Chairs", "Clamps", "Drills", "Filters", "Gloves", "Hinges",
    "Lamps", "Nails", "Paint", "Paper", "Pipes", "Screws", "Valves", "Washers",
)  # fmt: skip
SYMBOLS = {"9": "0123456789", "1": "123456789", "2": "012", "A": "BCDFHK"}
TITLES = {
    "forms": ("TRAVEL CLAIM", "SERVICE REQUEST", "MEMBER RECORD", "LEASE SUMMARY"),
    "invoices": ("INVOICE", "SALES INVOICE", "DELIVERY NOTE", "QUOTATION"),
}
FOOTERS = ("Keep this copy", "Thank you", "For office use only", "Sign and return", "")
WORDINGS = {
    "forms": ("What is the {label}?", "Which {label} is given?", "State the {label} on this form."),
    "invoices": ("What is the {column} of {label}?", "Give the {column} for {label}.", "For {label}, what {column}?"),
}


@dataclass(frozen=True)
class Sheet:
    """A page's content. A form is a table with one nameless column, whose rows may stand side by side."""

    kind: Kind
    shape: tuple[int, int]
    title: str
    footer: str
    labels: tuple[str, ...]
    places: tuple[tuple[int, int], ...]  # the patch at which each label starts
    columns: tuple[str, ...]
    offsets: tuple[int, ...]  # patches from a label to each of its values
    values: tuple[tuple[str, ...], ...]

    def value_place(self, label: int, column: int) -> tuple[int, int]:
        row, col = self.places[label]
        return row, col + self.offsets[column]

    def spans(self, label: int, column: int) -> list[tuple[int, int, str]]:
        """Row, column and text of one value, then of what gives it its meaning."""
        row, col = self.value_place(label, column)
        if self.kind == "forms":
            context = [(*self.places[label], self.labels[label] + ":")]
        else:
            context = [(*self.places[label], self.labels[label]), (self.heading_row, col, self.columns[column])]
        return [(row, col, self.values[label][column]), *context]

    @property
    def heading_row(self) -> int:
        return min(row for row, _ in self.places) - 1

    @property
    def entries(self) -> list[tuple[int, int]]:
        return [(label, column) for label in range(len(self.labels)) for column in range(len(self.columns))]

    def boxes(self, label: int, column: int) -> list[Box]:
        rows, cols = self.shape
        return [
            (col / cols, row / rows, (col + len(text) / CHARS_PER_PATCH) / cols, (row + 1) / rows)
            for row, col, text in self.spans(label, column)
        ]

    @cached_property
    def value_and_label_boxes(self) -> tuple[tuple[Box, ...], tuple[Box, ...]]:
        entries = [self.boxes(*entry) for entry in self.entries]
        return tuple(boxes[0] for boxes in entries), tuple(sorted({box for boxes in entries for box in boxes[1:]}))

    def lines(self) -> list[str]:
        rows, cols = self.shape
        width = cols * CHARS_PER_PATCH
        lines = [self.title.center(width), *[" " * width] * (rows - 2), self.footer.ljust(width)]
        for row, col, text in {span for entry in self.entries for span in self.spans(*entry)}:
            start = col * CHARS_PER_PATCH
            lines[row] = lines[row][:start] + text + lines[row][start + len(text) :]
        return lines

    def draw(self) -> np.ndarray:
        pixels = typeset(self.lines())
        ruled_row = self.heading_row if self.kind == "invoices" else 0
        pixels[(ruled_row + 1) * PATCH_HEIGHT - 1] = 96
        return pixels

    def question(self, label: int, column: int, wording: int) -> str:
        return WORDINGS[self.kind][wording].format(
            label=self.labels[label].lower(), column=self.columns[column].lower()
        )


def random_value(pattern: str, rng: np.random.Generator) -> str:
    choices = [SYMBOLS.get(symbol, symbol) for symbol in pattern]
    return "".join(choice[int(u * len(choice))] for choice, u in zip(choices, rng.random(len(pattern)), strict=True))


def pick(options: tuple[str, ...], count: int, rng: np.random.Generator) -> tuple[str, ...]:
    return tuple(options[i] for i in rng.permutation(len(options))[:count])


def random_form(rows: int, cols: int, fullness: float, rng: np.random.Generator) -> Sheet:
    across = (cols + 1) // 4
    margin = int(rng.integers(cols - 4 * across + 2))
    free = [(row, margin + 4 * i) for row in range(2, rows - 1) for i in range(across)]
    count = max(1, round(fullness * int(rng.integers(10, 15))))
    places = tuple(free[i] for i in rng.permutation(len(free))[:count])
    labels = pick(tuple(KEYS), count, rng)
    values = tuple((random_value(KEYS[label], rng),) for label in labels)
    title, footer = pick(TITLES["forms"], 1, rng)[0], pick(FOOTERS, 1, rng)[0]
    return Sheet("forms", (rows, cols), title, footer, labels, places, ("",), (2,), values)


def random_invoice(rows: int, cols: int, fullness: float, rng: np.random.Generator) -> Sheet:
    headings = pick(tuple(COLUMNS), max(1, round(min(1, 2 * fullness) * (3 if cols < 10 else 4))), rng)
    first = 2 + int(rng.integers(2))
    count = max(1, round(fullness * min(int(rng.integers(5, 8)), rows - 3)))
    top = 2 + int(rng.integers(min(2, rows - 2 - count)))
    title, footer = pick(TITLES["invoices"], 1, rng)[0], pick(FOOTERS, 1, rng)[0]
    labels, places = pick(ITEMS, count, rng), tuple((top + i, 0) for i in range(count))
    offsets = tuple(first + 2 * i for i in range(len(headings)))
    values = tuple(tuple(random_value(COLUMNS[name], rng) for name in headings) for _ in labels)
    return Sheet("invoices", (rows, cols), title, footer, labels, places, headings, offsets, values)


def random_sheet(kind: Kind, rng: np.random.Generator, fullness: float = 1.0) -> Sheet:
    """A new document. Pretraining starts on nearly empty ones: `fullness` scales the number of labels."""
    rows, cols = SHAPES[rng.integers(len(SHAPES))]
    return (random_form if kind == "forms" else random_invoice)(rows, cols, fullness, rng)


def degrade(pixels: np.ndarray, level: float, rng: np.random.Generator) -> np.ndarray:
    """A bad scan: patchy toner, blur, grey paper and grain, each growing with `level`."""
    toner = gaussian_filter(rng.standard_normal(pixels.shape, np.float32), 3)
    ink = (255 - pixels) * np.clip(1 - level * (0.3 + 0.2 * toner / toner.std()), 0, 1)
    grain = rng.standard_normal(pixels.shape, np.float32)
    return (255 - 25 * level - gaussian_filter(ink, 0.7 * level) + 12 * level * grain).clip(0, 255).astype(np.uint8)
