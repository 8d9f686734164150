"""The generated data sets: receipts, `forms`, `invoices`, and `faded`, which is the last two badly scanned."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import numpy as np
from docvxqa.data import receipts
from docvxqa.data.sheets import KINDS, WORDINGS, Sheet, degrade, random_sheet
from PIL import Image
from vxqa.example import SPLITS, Example, Split, Word

QUESTIONS_PER_PAGE = 2
FADE = 0.9  # set on validation pages so that the small reader is often right and often wrong


@dataclass(frozen=True)
class GeneratedPage:
    """Draws a sheet when called, and remembers it so that the evidence can be moved."""

    sheet: Sheet
    asked: tuple[int, int]
    fade: float = 0.0
    grain_seed: int = 0

    def __call__(self) -> Image.Image:
        return Image.fromarray(drawn(self.sheet, self.fade, self.grain_seed))

    def words(self) -> tuple[Word, ...]:
        lines = self.sheet.lines()
        found = [(row, word) for row, line in enumerate(lines) for word in re.finditer(r"\S+", line)]
        width, height = len(lines[0]), len(lines)
        return tuple(Word(w[0], (w.start() / width, r / height, w.end() / width, (r + 1) / height)) for r, w in found)


@lru_cache(maxsize=2048)  # 100 MB. Every arm and seed reads the same pages
def drawn(sheet: Sheet, fade: float, grain_seed: int) -> np.ndarray:
    return degrade(sheet.draw(), fade, np.random.default_rng(grain_seed)) if fade else sheet.draw()


def ask(page: GeneratedPage, question: str, dataset: str, page_id: str, question_id: str) -> Example:
    label, column = page.asked
    answer_box, *context_boxes = page.sheet.boxes(label, column)
    answers = (page.sheet.values[label][column],)
    boxes = ((answer_box,), tuple(context_boxes), *page.sheet.value_and_label_boxes)
    return Example(dataset, question_id, page_id, page_id, question, answers, page, *boxes)


def generated_examples(dataset: str, split: Split, count: int) -> list[Example]:
    """The first `count` questions of an endless, fixed sequence."""
    if dataset == receipts.NAME:
        return receipts.generated_receipts(split, count)
    examples: list[Example] = []
    for number in range(-(-count // QUESTIONS_PER_PAGE)):
        # `faded` takes turns between the other two sets, and shares their document ids.
        index, which = divmod(number, len(KINDS)) if dataset == "faded" else (number, KINDS.index(dataset))
        kind, rng = KINDS[which], np.random.default_rng([SPLITS.index(split), which, index])
        sheet, page_id = random_sheet(kind, rng), f"{kind}-{split}-{index}"
        for turn, entry in enumerate(rng.permutation(len(sheet.entries))[:QUESTIONS_PER_PAGE]):
            page = GeneratedPage(sheet, sheet.entries[entry], FADE if dataset == "faded" else 0.0, number)
            question = sheet.question(*page.asked, int(rng.integers(len(WORDINGS[kind]))))
            examples.append(ask(page, question, dataset, page_id, f"{page_id}-{turn}"))
    return examples[:count]


def rearranged(example: Example, change: Literal["move", "swap"]) -> Example:
    """The same question on an altered page.

    `move` carries each label with its values to the next label's place: the answer stays, elsewhere.
    `swap` carries only the labels: the old answer stays where it was, and is no longer the answer.
    """
    page = example.load_page
    if isinstance(page, receipts.ReceiptPage):
        return receipts.ask(page.moved() if change == "move" else page.swapped(), example.question, example.question_id)
    assert isinstance(page, GeneratedPage)
    sheet, (label, column) = page.sheet, page.asked
    if change == "move":
        page = replace(page, sheet=replace(sheet, places=sheet.places[1:] + sheet.places[:1]))
    else:
        sheet = replace(sheet, labels=sheet.labels[1:] + sheet.labels[:1])
        page = replace(page, sheet=sheet, asked=((label - 1) % len(sheet.labels), column))
    changed = ask(page, example.question, example.dataset, example.page_id, example.question_id)
    return replace(changed, page_id=f"{example.page_id}-{change}")
