"""The receipts on which the small models are pretrained, and the masks that teach the reader to be a strict judge."""

from random import Random

import numpy as np
from docvxqa.data.receipts import ask, random_question
from docvxqa.data.shop import random_names, random_receipt
from docvxqa.data.typeset import MOST_ROWS, fits_header
from vxqa.example import Example
from vxqa.grid import Grid

MISPRINTS = 0.25  # more than on the study's pages, since OCR makes many on real ones


def practice_example(rng: Random) -> Example:
    while True:
        goods = rng.choice([1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 9, 14])
        entries = random_receipt(rng, goods, random_names, MISPRINTS, heading=rng.random() < 0.4)
        page, question = random_question(entries, rng)
        if page.typeset.rows <= MOST_ROWS and fits_header(question):
            return ask(page, question, "practice")


def by_lot(example: Example, grid: Grid, rng: np.random.Generator) -> np.ndarray:
    """Keeps whole lines or single patches, whatever they hold. A third of the masks also keep the evidence."""
    rows, cols = grid.page_shape
    lots = rng.random((rows, cols)) if rng.random() < 0.5 else rng.random((rows, 1)).repeat(cols, axis=1)
    kept = lots < rng.uniform(0.05, 0.9)
    return kept | (grid.coverage(example.evidence_boxes) > 0) if rng.random() < 0.35 else kept
