"""A recipe selects functions, here and nowhere else, so that the method has no branches for it."""

from collections.abc import Callable
from copy import copy
from typing import Any

import torch
from docvxqa.core.recipe import Recipe
from docvxqa.models.user_parts import own_head, own_minimality
from torch import nn
from vxqa import postprocess
from vxqa.evaluate import Rules, Threshold
from vxqa.head import mask_head
from vxqa.pix2struct import Pix2StructReader, Wiring
from vxqa.reader import Reader
from vxqa.released import evaluation, training
from vxqa.step import Objective

THRESHOLDS: dict[str, Threshold] = {
    "page": postprocess.above_quantile,
    "slots": evaluation.above_slot_quantile,
    "value": postprocess.above_value,
}


def switched_on(**steps: tuple[bool, Any]) -> dict[str, Any]:
    return {name: function for name, (on, function) in steps.items() if on}


def wiring_of(recipe: Recipe) -> Wiring:
    return Wiring(
        **switched_on(
            grid=(recipe.header_ratio, evaluation.with_taller_header),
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
    quirks = (recipe.matrix_l1, recipe.matrix_tv, recipe.first_grid)
    steps = switched_on(
        spare_header=(recipe.header_masked, training.mask_header_too),
        loss=(any(quirks), training.QuirkyLoss(*quirks, recipe.header_masked)),
    )
    minimality = own_minimality(recipe.minimality) if recipe.minimality else None
    weights = recipe.prior_weight, recipe.minimality_weight, recipe.extra_answer_loss
    return Objective(*weights, minimality=minimality, **steps)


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


def new_head(recipe: Recipe, features: int, width: int, slots: int) -> nn.Module:
    if recipe.head:
        return own_head(recipe.head, features)
    return training.slot_batchnorm_head(features, width, slots) if recipe.slot_batchnorm else mask_head(features, width)


def gradient_clearing_of(recipe: Recipe) -> Callable[[torch.optim.Optimizer], None]:
    return training.keep_gradients if recipe.no_zero_grad else torch.optim.Optimizer.zero_grad
