"""Explainers: each gives one value per patch. Only `prior` sees the gold answer, unless a recipe says otherwise."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from docvxqa.core.example import Example
from docvxqa.core.grid import Grid
from docvxqa.core.reader import Batch, Reader, Slots
from docvxqa.data.splits import lot
from docvxqa.experiment.runs import Run
from docvxqa.method.losses import PriorMaps
from docvxqa.method.postprocess import Maps, above_value, unit_scaled
from docvxqa.recipes.selecting import Threshold, rules_of
from docvxqa.store.files import fingerprint

NO_SEED = -1  # in the rows of a method that draws no random numbers
NEEDS = {"rollout": "rollout", "grad-cam": "grad_cam"}  # the methods of a reader that these baselines call


@dataclass(frozen=True)
class Explainer:
    method: str
    maps: Callable[[Batch], Maps]
    seed: int = NO_SEED
    threshold: Threshold = above_value  # the paper's baselines seem to be cut at a value, on maps scaled to [0, 1]
    # What the maps depend on, apart from the notebook's code, the base reader and the priors. If that is not known,
    # stored rows are named after all of the stage's settings.
    source: str | None = None
    questions: int | None = None  # a slow one takes only the first of each data set


def docvxqa(run: Run) -> Explainer:
    rules = rules_of(run.recipe)

    @torch.no_grad()
    def maps(batch: Batch) -> Maps:
        look = run.reader.look(batch, rules.followed_answers(batch))
        return run.head(look.features).squeeze(-1).double().sigmoid().cpu().numpy()  # in fp32 its peaks would tie at 1

    return Explainer("docvxqa", maps, run.seed, rules.threshold, fingerprint(run.name, run.recipe.model_dump()))


def unit_maps(batch: Batch, pages: list[np.ndarray]) -> Maps:
    slots = batch.real.shape[1]
    return np.stack([grid.to_slots(unit_scaled(page), slots) for page, grid in zip(pages, batch.grids, strict=True)])


def can_give(reader: Reader, method: str) -> bool:
    return method not in NEEDS or hasattr(reader, NEEDS[method])


def from_reader(method: str, reader: Reader) -> Explainer:
    def attention(batch: Batch) -> Slots:
        return reader.look(batch).attention

    relevance = getattr(reader, NEEDS[method]) if method in NEEDS else attention

    @torch.no_grad()
    def maps(batch: Batch) -> Maps:
        rows = relevance(batch).cpu().numpy()
        return unit_maps(batch, [grid.page(row) for row, grid in zip(rows, batch.grids, strict=True)])

    return Explainer(method, maps)


def from_pages(method: str, page_map: Callable[[Example, Grid], np.ndarray], seed: int = NO_SEED) -> Explainer:
    return Explainer(method, lambda batch: unit_maps(batch, list(map(page_map, batch.examples, batch.grids))), seed)


def baseline(method: str, reader: Reader, prior_of: Callable[[Example], PriorMaps]) -> Explainer:
    if method == "prior":
        return from_pages(method, lambda example, grid: prior_of(example).on(grid))
    return from_reader(method, reader)


def noise(seed: int, example: Example, grid: Grid) -> np.ndarray:
    return np.random.default_rng([seed, int(lot(example.key) * 2**48)]).random(grid.page_shape)


def random(seed: int, method: str = "random") -> Explainer:
    return replace(from_pages(method, partial(noise, seed), seed), source="noise")


def true_evidence() -> Explainer:
    """The labelled boxes: the best that an explainer could do."""
    return replace(from_pages("evidence", lambda example, grid: grid.coverage(example.evidence_boxes)), source="boxes")


def whole_page(method: str, seed: int = NO_SEED) -> Explainer:
    return replace(from_pages(method, lambda example, grid: np.ones(grid.page_shape), seed), source="ones")
