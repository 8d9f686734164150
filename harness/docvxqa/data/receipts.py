"""The data set `generated-receipts`: one question about each receipt of an endless, fixed sequence."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice
from random import Random

import numpy as np
from docvxqa.data.receipt_questions import wordings
from docvxqa.data.shop import Entry, random_receipt, real_names, with_rare_name
from docvxqa.data.typeset import Placed, TypesetPage, set_lines
from PIL import Image
from vxqa.example import Example, Split, Word

NAME = "generated-receipts"
LINES = range(6, 12)  # every page is padded to the longest, so long ones would slow all training down
MISPRINTS = 0.1  # of the totals' words
RARE_NAMES = 0.05  # of the totals


@dataclass(frozen=True)
class ReceiptPage:
    """Draws a receipt when called, and remembers its entries so that the evidence can be moved."""

    entries: tuple[Entry, ...]
    asked: int

    @cached_property
    def typeset(self) -> TypesetPage:
        return set_lines(line for entry in self.entries for line in entry.lines())

    @cached_property
    def places(self) -> list[tuple[list[Placed], list[Placed]]]:
        """Of each entry's label and value."""
        placed, places = iter(self.typeset.placed), []
        for entry in self.entries:
            parts = (entry.before, entry.label, entry.after, entry.value)
            _, label, _, value = (list(islice(placed, len(words))) for words in parts)
            places.append((label, value))
        return places

    @cached_property
    def picture(self) -> np.ndarray:
        """Every arm and seed reads the same pages."""
        return np.asarray(self.typeset())

    def __call__(self) -> Image.Image:
        return Image.fromarray(self.picture)

    def words(self) -> tuple[Word, ...]:
        return self.typeset.words()

    def moved(self) -> "ReceiptPage":
        """The asked line goes half-way round the lines that can be asked about, and takes its label along."""
        numbers = askable(self.entries)
        other = numbers[(numbers.index(self.asked) + len(numbers) // 2) % len(numbers)]
        entries = list(self.entries)
        entries[self.asked], entries[other] = entries[other], entries[self.asked]
        return ReceiptPage(tuple(entries), other)

    def swapped(self) -> "ReceiptPage":
        """The asked label changes places with that of another amount. The old answer stays, and is now wrong."""
        asked, entries = self.entries[self.asked], list(self.entries)
        other = next(i for i in askable(self.entries) if entries[i].value[0].text != asked.value[0].text)
        entries[self.asked] = replace(asked, kind=entries[other].kind, label=entries[other].label)
        entries[other] = replace(entries[other], kind=asked.kind, label=asked.label)
        return ReceiptPage(tuple(entries), other)


def askable(entries: tuple[Entry, ...]) -> list[int]:
    return [number for number, entry in enumerate(entries) if entry.kind]


def random_question(entries: tuple[Entry, ...], rng: Random) -> tuple[ReceiptPage, str]:
    asked = rng.choice(askable(entries))
    label = " ".join(word.text for word in entries[asked].label)
    return ReceiptPage(entries, asked), rng.choice(wordings(entries[asked].kind, label))


def ask(page: ReceiptPage, question: str, name: str) -> Example:
    boxes = page.typeset.boxes
    label, value = page.places[page.asked]
    labels, values = (boxes(word for place in page.places for word in place[part]) for part in (0, 1))
    return Example(NAME, name, name, name, question, (value[0].text,), page, boxes(value), boxes(label), values, labels)


@lru_cache(maxsize=8192)  # each notebook opens the study anew
def generated_receipt(name: str) -> Example:
    rng = Random(name)
    while True:
        entries = random_receipt(rng, rng.randint(1, 5), real_names, MISPRINTS, heading=True)
        entries = tuple(with_rare_name(entry, rng, RARE_NAMES) for entry in entries)
        page, question = random_question(entries, rng)
        amounts = {entries[number].value[0].text for number in askable(entries)}
        if page.typeset.rows in LINES and len(amounts) > 1:  # with one amount, no label would be needed
            return ask(page, question, name)


def generated_receipts(split: Split, count: int) -> list[Example]:
    return [generated_receipt(f"receipt-{split}-{number}") for number in range(count)]
