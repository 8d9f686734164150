"""The released code's post-processing and scores."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from vxqa.grid import Grid
from vxqa.patches import PATCH_SIZE
from vxqa.pix2struct import Pix2StructReader, attention_bias
from vxqa.postprocess import BLANK_VARIANCE, Kept, Maps, Values, components, fill
from vxqa.reader import Batch
from vxqa.released.training import header_ratio
from vxqa.scoring import match


def gold_answers(batch: Batch) -> list[str] | None:
    """gold-answer-mask: the head's attention input follows the gold answer."""
    return [example.gold for example in batch.examples]


def with_taller_header(grid: Grid) -> Grid:
    """header-ratio: the header's height over the page's is taken for its share of all rows."""
    rows = math.ceil(np.float32(grid.rows) * np.float32(header_ratio(grid)))
    return replace(grid, extra_rows=min(rows, grid.rows - 1) - grid.header_rows)


def above_slot_quantile(values: Values, grid: Grid, level: float) -> Kept:
    """quantile-threshold: header and padding take part in the quantile."""
    rank = int(np.float32(level) * np.float32(len(values) - 1))  # in single precision, as torch finds it
    return values > np.sort(values)[rank]


def inked_in_batch(pixels: Tensor) -> np.ndarray:
    """batch-background: one variance per slot, pooled over every page in the batch."""
    return np.tile((pixels.var(dim=(0, 2)) > BLANK_VARIANCE).cpu().numpy(), (len(pixels), 1))


@torch.no_grad()
def first_token_attention(reader: Any, batch: Batch, maps: Maps | None = None) -> Maps:
    """box-ranking: boxes are chosen by the last layer's attention from the answer's first token, not by the mask."""
    if not isinstance(reader, Pix2StructReader):
        # An empty answer has the first position alone. A model that writes no tokens has only its whole answer.
        followed = [""] * len(batch.examples) if getattr(reader, "writes_tokens", False) else None
        return reader.look(batch, followed).attention.float().cpu().numpy()
    bias = attention_bias(batch.real.float())
    output = reader.follow(reader.encode(reader.inputs(batch), bias), bias, [""] * len(bias))[2]
    return output.cross_attentions[-1][:, :, 0].float().mean(1).cpu().numpy()


def smeared_peaks(attention: Values, grid: Grid, k: int) -> np.ndarray:
    """The cells that the k highest distinct values light up: 16 along the row, and not always the peak's own."""
    attention = attention[: grid.rows * grid.cols].reshape(grid.rows, grid.cols)
    rows, cols = np.nonzero(attention >= np.unique(attention)[-k:][0])
    lit = np.zeros(attention.shape, bool)
    lit[rows[:, None], (np.arange(PATCH_SIZE) * grid.cols + cols[:, None]) // PATCH_SIZE] = True
    return lit[grid.header_rows :]


def boxes_near_peaks(kept: Kept, attention: Values, grid: Grid, k: int) -> Kept:
    """box-ranking: k counts attention peaks, not boxes, and every box that holds a lit cell is kept."""
    lit = smeared_peaks(attention, grid, k)
    return fill([box for box in components(grid.page(kept))[1] if lit[box].any()], grid, len(kept))


def ratio_with_padding(kept: Kept, grid: Grid) -> float:
    """ratio-padding: everything after the header counts, padding included."""
    return float(kept[grid.page_slots.start :].mean())


def released_score(truths: Sequence[str], prediction: str) -> tuple[float, float]:
    """scorer: inner spaces count, "none" is never right, and an empty answer has no ANLS."""
    prediction, *truths = (text.lower().strip() for text in (prediction, *truths))
    accuracy, anls = match(truths, prediction)
    return (0.0, 0.0) if prediction == "none" else (accuracy, anls if prediction else 0.0)


def authors_key(key: str) -> str:
    """The checkpoint's name for one of our `encoder.`, `decoder.` or `head.` tensors."""
    if key.startswith("head."):
        return "mask_head_deocder." + key.removeprefix("head.")  # their spelling
    return "pix2struct_model." + key
