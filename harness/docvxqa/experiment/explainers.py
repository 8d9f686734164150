"""A trained run as an explainer, and the maps that frame every comparison: chance, the truth and the whole page."""

from dataclasses import replace
from functools import partial

import numpy as np
from docvxqa.data.splits import unit_hash
from docvxqa.experiment.runs import Run
from docvxqa.recipes import rules_of
from vxqa.baselines import from_pages
from vxqa.evaluate import NO_SEED, Explainer, learned_mask
from vxqa.example import Example
from vxqa.grid import Grid


def docvxqa(run: Run) -> Explainer:
    return replace(learned_mask(run.reader, run.head, rules_of(run.recipe)), seed=run.seed)


def noise(seed: int, example: Example, grid: Grid) -> np.ndarray:
    return np.random.default_rng([seed, int(unit_hash(example.key) * 2**48)]).random(grid.page_shape)


def random(seed: int, method: str = "random") -> Explainer:
    return from_pages(method, partial(noise, seed), seed)


def true_evidence() -> Explainer:
    """The labelled boxes: the best that an explainer could do."""
    return from_pages("evidence", lambda example, grid: grid.coverage(example.evidence_boxes))


def whole_page(method: str, seed: int = NO_SEED) -> Explainer:
    return from_pages(method, lambda example, grid: np.ones(grid.page_shape), seed)
