"""The receipts on which the small models are pretrained, and the masks that teach the reader to be a strict judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
from docvxqa.data.receipts import ask, random_question
from docvxqa.data.shop import random_names, random_receipt
from docvxqa.data.typeset import MOST_ROWS, fits_header
from vxqa.example import Example
from vxqa.grid import Grid

MISPRINTS = 0.25  # more than on the study's pages, since OCR makes many on real ones


Curve = tuple[Sequence[float], Sequence[float]]  # shares of the steps, and a value at each


@dataclass(frozen=True)
class Course:
    name: str
    steps: int
    pace: Curve  # of the learning rates
    masked: Curve  # the share of the pages
    hints: Curve  # their weight
    with_blanks: Curve  # the share of the steps that read blank patches too, which doubles their time
    kept: tuple[float, float]  # the range of a mask's share of the page. Below 0, it keeps nothing by lot
    spared: float  # the share of the masks that also keep the evidence


READING = Course(
    "pretraining",
    steps=4000,
    pace=([0, 0.02, 0.55, 1], [0.05, 1, 1, 0.02]),
    masked=([0.15, 0.5], [0, 0.6]),
    hints=([0.5, 0.8], [1, 0]),
    with_blanks=([0.5, 0.8], [0.05, 1]),
    kept=(0.05, 0.9),
    spared=0.35,
)
# After the first course, the model often declines a page of which little but the evidence is left.
JUDGING = Course(
    "judging",
    steps=1000,
    pace=([0, 0.05, 1], [0.02, 0.35, 0.01]),
    masked=([0], [0.8]),
    hints=([0], [0]),
    with_blanks=([0], [1]),
    kept=(-0.15, 0.7),
    spared=0.6,
)


def at(progress: float, curve: Curve) -> float:
    return float(np.interp(progress, *curve))


def practice_example(rng: Random) -> Example:
    while True:
        goods = rng.choice([1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 9, 14])
        entries = random_receipt(rng, goods, random_names, MISPRINTS, heading=rng.random() < 0.4)
        page, question = random_question(entries, rng)
        if page.typeset.rows <= MOST_ROWS and fits_header(question):
            return ask(page, question, "practice")


def by_lot(example: Example, grid: Grid, course: Course, rng: np.random.Generator) -> np.ndarray:
    """Keeps whole lines or single patches, whatever they hold. Some masks also keep the evidence."""
    rows, cols = grid.page_shape
    lots = rng.random((rows, cols)) if rng.random() < 0.5 else rng.random((rows, 1)).repeat(cols, axis=1)
    kept = lots < rng.uniform(*course.kept)
    return kept | (grid.coverage(example.evidence_boxes) > 0) if rng.random() < course.spared else kept
