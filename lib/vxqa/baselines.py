"""The paper's baselines: raw attention, rollout, Grad-CAM, and the prior itself, which sees the gold answer."""

from collections.abc import Callable

import numpy as np
import torch
from vxqa.evaluate import NO_SEED, Explainer
from vxqa.example import Example
from vxqa.grid import Grid
from vxqa.losses import PriorMaps
from vxqa.postprocess import Maps, unit_scaled
from vxqa.reader import Batch, Reader, Slots

NEEDS = {"rollout": "rollout", "grad-cam": "grad_cam"}  # the methods of a reader that these baselines call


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
