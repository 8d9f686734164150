"""A user's function as an explainer. docs/extending.md has its two forms."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from docvxqa.core.errors import StudyError
from docvxqa.store.user_code import blaming, user_object
from vxqa.baselines import unit_maps
from vxqa.evaluate import Explainer
from vxqa.example import Example
from vxqa.grid import Grid
from vxqa.postprocess import Maps, unit_scaled
from vxqa.reader import Batch, Reader

ALIKE = math.log(1.15)  # of two aspect ratios


def checked(returned: Any, who: str) -> np.ndarray:
    try:
        values = np.asarray(returned.detach().double().cpu() if torch.is_tensor(returned) else returned, float)
    except (TypeError, ValueError):
        values = np.empty(0)
    while values.ndim > 2 and 1 in values.shape:  # as libraries give it, with an axis for the batch or the colour
        values = values.squeeze(values.shape.index(1))
    if values.ndim != 2 or not values.size:
        kind = f"an array of shape {tuple(returned.shape)}" if hasattr(returned, "shape") else type(returned).__name__
        raise StudyError(f"{who} returned {kind}. It must return a 2-D array of numbers that spans the page.")
    if not np.isfinite(values).all():
        raise StudyError(f"{who} returned NaN or infinity. It must return finite numbers.")
    return values


def refuse_transposed(values: np.ndarray, example: Example, grid: Grid, who: str) -> None:
    """A map may have any size, but one that is as tall as the page is wide has most likely swapped its axes."""
    rows, cols = values.shape
    if rows == cols or min(rows, cols) == 1 or values.shape == grid.page_shape:
        return
    width, height = example.load_page().size
    fits_turned = abs(math.log(rows / cols * height / width)) < ALIKE < abs(math.log(rows / cols * width / height))
    if fits_turned or (cols, rows) == grid.page_shape:
        raise StudyError(
            f"{who} returned a map of {rows} rows and {cols} columns for a page {height} high and {width} wide, which "
            "looks transposed. Return its .T, or, if it is upright, resize it to the page's shape or to a square."
        )


def own_explainer(setting: str, reader: Reader) -> Explainer:
    return from_function(user_object(setting), setting, reader)


def from_function(function: Callable[..., Any], setting: str, reader: Reader) -> Explainer:
    takes_batch = list(inspect.signature(function).parameters)[:2] == ["batch", "reader"]

    def maps(batch: Batch) -> Maps:
        names = [f"{setting}, on question {example.key} ({example.question!r})," for example in batch.examples]
        if takes_batch:
            with blaming(f"{setting}, on the batch that starts with question {batch.examples[0].key},"):
                returned = list(function(batch, reader))
            if len(returned) != len(names):
                raise StudyError(f"{names[0]} returned {len(returned)} maps for {len(names)} questions. Give one each.")
        else:
            returned = []
            for example, answer, name in zip(batch.examples, reader.answer(batch), names, strict=True):
                page = example.load_page()
                with blaming(name):
                    returned.append(function(page, example.question, answer))
        pages = [unit_scaled(checked(values, name)) for values, name in zip(returned, names, strict=True)]
        for values, example, grid, name in zip(pages, batch.examples, batch.grids, names, strict=True):
            refuse_transposed(values, example, grid, name)
        # Rounded, or the last bits of resampling would break the ties between equal patches.
        pairs = zip(batch.grids, pages, strict=True)
        fitted = [
            page if takes_batch and page.shape == grid.page_shape else grid.resample(page) for grid, page in pairs
        ]
        return unit_maps(batch, [page.round(12) for page in fitted])

    return Explainer(setting.split(":")[-1], maps)
