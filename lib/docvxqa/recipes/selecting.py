"""A recipe selects functions, here and nowhere else, so that the method has no branches for it."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from docvxqa.core.grid import Grid
from docvxqa.core.reader import Batch, Reader
from docvxqa.core.recipe import Recipe
from docvxqa.method import postprocess, scoring
from docvxqa.method.head import mask_head
from docvxqa.method.postprocess import Kept, Maps, Values
from docvxqa.method.step import Objective
from docvxqa.models.pix2struct import Pix2StructReader, Wiring
from docvxqa.recipes import released_evaluation as evaluation
from docvxqa.recipes import released_training as training
from torch import Tensor, nn

Threshold = Callable[[Values, Grid, float], Kept]
THRESHOLDS: dict[str, Threshold] = {
    "page": postprocess.above_quantile,
    "slots": evaluation.above_slot_quantile,
    "value": postprocess.above_value,
}


@dataclass(frozen=True)
class Rules:
    """How a map becomes a score."""

    followed_answers: Callable[[Batch], list[str] | None] = lambda batch: None  # the model's own
    threshold: Threshold = postprocess.above_quantile
    inked: Callable[[Tensor], np.ndarray] = postprocess.inked
    box_scores: Callable[[Any, Batch, Maps], Maps] = lambda reader, batch, maps: maps
    top_boxes: Callable[[Kept, Values, Grid, int], Kept] = postprocess.in_best_boxes
    pixel_ratio: Callable[[Kept, Grid], float] = postprocess.pixel_ratio
    score: Callable[[Sequence[str], str], tuple[float, float]] = scoring.score


def switched_on(**steps: tuple[bool, Any]) -> dict[str, Any]:
    return {name: function for name, (on, function) in steps.items() if on}


def wiring_of(recipe: Recipe) -> Wiring:
    return Wiring(
        **switched_on(
            apply_mask=(recipe.masked_positions, training.mask_positions_too),
            labels=(recipe.padded_labels, training.padded_labels),
            spelling=(recipe.lower_case, str.lower),
            training_mask=(recipe.padded_labels, training.without_padding),
            pool_attention=(recipe.padded_labels, training.sum_over_predicted),
            features=(recipe.slot_batchnorm, training.raw_features),
        )
    )


def wired(reader: Reader, recipe: Recipe) -> Reader:
    """The same weights, read as the recipe reads them. The switches for that are Pix2Struct's alone."""
    if isinstance(reader, Pix2StructReader) and reader.wiring != wiring_of(recipe):
        reader = copy(reader)
        reader.wiring = wiring_of(recipe)
    return reader


def objective_of(recipe: Recipe) -> Objective:
    steps = switched_on(
        spare_header=(recipe.header_masked, training.mask_header_too),
        l1=(recipe.matrix_l1, training.matrix_l1),
        total_variation=(recipe.matrix_tv, training.matrix_tv),
        prior_loss=(recipe.first_grid, training.first_grid_prior_loss),
    )
    return Objective(recipe.prior_weight, recipe.minimality_weight, recipe.extra_answer_loss, **steps)


def rules_of(recipe: Recipe) -> Rules:
    steps = switched_on(
        followed_answers=(recipe.gold_answer_mask, evaluation.gold_answers),
        inked=(recipe.batch_background, evaluation.inked_in_batch),
        box_scores=(recipe.box_ranking, evaluation.first_token_attention),
        top_boxes=(recipe.box_ranking, evaluation.boxes_near_peaks),
        pixel_ratio=(recipe.ratio_padding, evaluation.ratio_with_padding),
        score=(recipe.scorer == "released", evaluation.released_score),
    )
    return Rules(threshold=THRESHOLDS[recipe.quantile_threshold], **steps)


def reads_alike(first: Recipe, second: Recipe) -> bool:
    """Whether the base model gives the same rows for one map under both."""
    return (wiring_of(first), rules_of(first)) == (wiring_of(second), rules_of(second))


def head_of(recipe: Recipe) -> Callable[[int, int, int], nn.Module]:
    return (
        training.slot_batchnorm_head
        if recipe.slot_batchnorm
        else lambda features, width, slots: mask_head(features, width)
    )


def gradient_clearing_of(recipe: Recipe) -> Callable[[torch.optim.Optimizer], None]:
    return training.keep_gradients if recipe.no_zero_grad else torch.optim.Optimizer.zero_grad
