"""A user's function as an explainer. docs/extending.md has its two forms."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from docvxqa.core.errors import StudyError
from docvxqa.store.user_code import blaming, user_object
from vxqa.baselines import unit_maps
from vxqa.evaluate import Explainer
from vxqa.postprocess import Maps, unit_scaled
from vxqa.reader import Batch, Reader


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
        # Rounded, or the last bits of resampling would break the ties between equal patches.
        pairs = zip(batch.grids, pages, strict=True)
        fitted = [
            page if takes_batch and page.shape == grid.page_shape else grid.resample(page) for grid, page in pairs
        ]
        return unit_maps(batch, [page.round(12) for page in fitted])

    return Explainer(setting.split(":")[-1], maps)
