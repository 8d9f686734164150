"""CORD-r (Zhang et al. 2023): receipts as labelled words. The labels are the data set's, and the questions are ours."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
from docvxqa.core.errors import StudyError, first_line
from docvxqa.data.docvqa import read_json
from docvxqa.data.drawn import DrawnPage
from docvxqa.data.receipt_questions import ITEM, TOTALS, wordings
from docvxqa.data.splits import Splits, unit_hash
from vxqa.example import SPLITS, Example, Word
from vxqa.grid import Box

PARTS = {"tuning": 0.28, "train": 0.42, "validation": 0.5, "test": 1.0}  # where each one's share of the receipts ends
MARGIN = 0.04  # around the words, of which a photograph has much more
LONGEST = 700  # pixels of a drawn page
AMOUNT = re.compile(r"[:=]?(?:rp\.?|@)?-?\d[\d.,]*", re.IGNORECASE)
NO_LABEL = re.compile(r"\W*(?:rp|idr)?\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Fact:
    kind: str  # one of `TOTALS`, or `item`
    label: tuple[Word, ...]
    value: Word

    @property
    def name(self) -> str:
        return " ".join(word.text for word in self.label).lower()

    @property
    def wordings(self) -> Sequence[str]:
        return wordings(self.kind, self.name)


@dataclass(frozen=True)
class Receipt:
    name: str
    page: DrawnPage
    entities: list[tuple[str, tuple[Word, ...]]]  # each one's kind, and those of its words that lie wholly in it

    @property
    def part(self) -> str:
        return next(part for part, end in PARTS.items() if unit_hash(self.name) < end)

    @property
    def wording(self) -> tuple[str, ...]:
        """Two photographs of one receipt share this."""
        return tuple(sorted(word.text for word in self.page.shown))

    def of_kind(self, kind: str) -> list[tuple[Word, ...]]:
        return [words for own, words in self.entities if own == kind and words]


def around(boxes: Sequence[Sequence[float]]) -> Box:
    x0, y0, x1, y1 = np.transpose(boxes).tolist()
    return min(x0), min(y0), max(x1), max(y1)


def read_receipt(path: Path) -> Receipt:
    """The file's "words" are single characters."""
    stored = read_json(path)
    runs = [
        list(run)
        for segment in stored["document"]
        for blank, run in groupby(segment["words"], lambda letter: not letter["text"].strip())
        if not blank
    ]
    boxes = np.array([around([letter["box"] for letter in run]) for run in runs])
    corners = np.reshape(around(boxes.tolist()), (2, 2))
    sides = (corners[1] - corners[0]) * (1 + 2 * MARGIN)
    shares = (boxes - np.tile(corners.mean(0), 2)) / np.tile(sides, 2) + 0.5
    words = [
        Word("".join(letter["text"] for letter in run), tuple(box))
        for run, box in zip(runs, shares.round(5).tolist(), strict=True)
    ]
    letters = [{letter["id"] for letter in run} for run in runs]
    entities = [
        (entity["label"], tuple(w for w, own in zip(words, letters, strict=True) if own <= set(entity["word_idx"])))
        for entity in stored["label_entities"]
    ]
    width, height = (sides * LONGEST / sides.max()).round().astype(int).tolist()
    return Receipt(path.stem, DrawnPage(tuple(words), (width, height)), entities)


def is_amount(word: Word) -> bool:
    return bool(AMOUNT.fullmatch(word.text))


def label_in(words: Sequence[Word]) -> tuple[Word, ...]:
    return tuple(word for word in words if not is_amount(word) and not NO_LABEL.fullmatch(word.text))


def totals(receipt: Receipt) -> Iterator[Fact]:
    """Those that stand once, as a label and one amount."""
    for kind in TOTALS:
        for words in (found := receipt.of_kind(kind)):
            amounts = list(filter(is_amount, words))
            if len(found) == len(amounts) == 1 and any(re.search(r"[A-Za-z]{2}", w.text) for w in label_in(words)):
                yield Fact(kind, label_in(words), amounts[0])


def is_level(name: Sequence[Word], price: Word) -> bool:
    _, top, _, bottom = around([word.box for word in name])
    return top < (price.box[1] + price.box[3]) / 2 < bottom


def items(receipt: Receipt) -> Iterator[Fact]:
    """The data set links no name to its price, so a name must be level with one price, and that with one name."""
    names = receipt.of_kind("menu.nm")
    prices = [word for words in receipt.of_kind("menu.price") for word in words if is_amount(word)]
    repeats = Counter(" ".join(word.text for word in name).lower() for name in names)
    for name in names:
        level = [price for price in prices if is_level(name, price)]
        if len(level) == 1 and sum(is_level(other, level[0]) for other in names) == 1:
            fact = Fact(ITEM, name, level[0])
            if repeats[fact.name] == 1 and re.search("[a-z]{3}", fact.name):
                yield fact


def facts(receipt: Receipt) -> list[Fact]:
    return [*totals(receipt), *items(receipt)]


def questions(receipt: Receipt) -> Iterator[Example]:
    values = tuple(word.box for _, words in receipt.entities for word in words if is_amount(word))
    labels = tuple(word.box for _, words in receipt.entities for word in label_in(words))
    for number, fact in enumerate(facts(receipt)):
        name = f"{receipt.name}-{number}"
        yield Example(
            "cord",
            name,
            receipt.name,
            receipt.name,
            fact.wordings[int(unit_hash(f"wording {name}") * len(fact.wordings))],
            (fact.value.text,),
            receipt.page,
            (fact.value.box,),
            tuple(word.box for word in fact.label),
            values,
            labels,
            receipt.page.shown,
        )


def read_receipts(folder: Path) -> list[Receipt]:
    receipts = []
    for path in sorted(folder.glob("jsons/[!.]*.json")):
        try:
            receipts.append(read_receipt(path))
        except (OSError, KeyError, TypeError, ValueError, IndexError) as error:
            raise StudyError(f"{path} is not a CORD-r receipt ({first_line(error)}). Get a fresh copy.") from error
    if not receipts:
        raise StudyError(f"{folder} has no jsons/ with CORD-r's receipts. Fetch them: make data DATA={folder.parent}")
    return receipts


def cord_splits(folder: Path) -> Splits:
    """The receipts on which the reader was tuned are in none of them. Nor is a test receipt with a twin elsewhere."""
    receipts = read_receipts(folder)
    elsewhere = {receipt.wording for receipt in receipts if receipt.part != "test"}
    receipts = [receipt for receipt in receipts if receipt.part != "test" or receipt.wording not in elsewhere]
    return {split: [e for receipt in receipts if receipt.part == split for e in questions(receipt)] for split in SPLITS}
