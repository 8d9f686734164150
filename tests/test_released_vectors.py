"""The `released` recipe against input/output pairs recorded from the released code.

Every function is taken from the recipe, as the study takes it. RELEASED_VECTORS may name another file of pairs.
"""

import json
import os
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from docvxqa.core.errors import StudyError
from docvxqa.core.recipe import Recipe
from docvxqa.recipes import objective_of, rules_of, wiring_of
from vxqa.evaluate import Selection, keep
from vxqa.grid import Grid
from vxqa.losses import PriorMaps
from vxqa.reader import stack
from vxqa.released.training import as_picture, fold_with_first_grid, header_ratio, prior_with_header

VECTORS = Path(os.environ.get("RELEASED_VECTORS") or Path(__file__).with_name("released_vectors.json"))
GROUPS = json.loads(VECTORS.read_bytes())["groups"]
RELEASED = Recipe(name="released")
OBJECTIVE, RULES, WIRING = objective_of(RELEASED), rules_of(RELEASED), wiring_of(RELEASED)
PROBES = np.ix_(range(0, 512, 73), range(0, 512, 73))


def cases(group):
    found = GROUPS.get(group, {"cases": []})["cases"]
    pairs = [pytest.param(SimpleNamespace(**case["input"]), case["output"], id=case["name"]) for case in found]
    return pytest.mark.parametrize("given, expected", pairs)


def close(actual, expected, tolerance=1e-5):
    np.testing.assert_allclose(np.asarray(actual, float), expected, rtol=0, atol=tolerance)


def minimality(masks, grids):
    terms = OBJECTIVE.loss(masks, grids, [PriorMaps(*np.zeros((2, 1, 1)))] * len(grids), torch.tensor(0.0), 5, 0.5)
    return terms["l1"], terms["total_variation"]


def headed(grid, ratio):
    """Their ratio is the header's height over the page's."""
    return WIRING.grid(Grid(*grid, ratio / (1 + ratio)))


def test_released_vectors_have_no_untested_group():
    tested = {name.removeprefix("test_released_vectors_") for name in globals()}
    assert set(GROUPS) <= tested


@cases("mask_loss")
def test_released_vectors_mask_loss(given, expected):
    masks, grids = torch.tensor(given.masks, requires_grad=True), [Grid(*grid) for grid in given.grids]
    l1, variation = minimality(masks, grids)
    if "raises" in expected:  # a batch of one: the formula still holds
        close(l1.item(), 10 * masks.detach().abs().mean())
        assert variation.isfinite()
        return
    close([l1.item(), variation.item(), (l1 + variation).item()], [expected[k] for k in ("l1", "tv", "total")])
    close(torch.autograd.grad(l1, masks)[0], expected["grad_l1"])


@cases("post_process_mask")
def test_released_vectors_post_process_mask(given, expected):
    rows, cols = np.shape(given.mask)
    grid, padding = Grid(rows, cols, given.header_rows / rows), np.ones(given.padding_slots)
    kept, attention = np.append(given.mask, padding) > 0, np.append(given.attention, padding)
    result = RULES.top_boxes(kept, attention, grid, given.k)
    if "raises" in expected:  # k exceeds the distinct values: all of them are used
        assert (result == RULES.top_boxes(kept, attention, grid, len(np.unique(given.attention)))).all()
        return
    assert grid.page(result).tolist() == expected["mask"][given.header_rows :]
    assert result[rows * cols :].tolist() == expected["padding"]


@cases("find_bg")
def test_released_vectors_find_bg(given, expected):
    close(given.masks * RULES.inked(torch.tensor(given.pixels)), expected["masks"])


@cases("metrics")
def test_released_vectors_metrics(given, expected):
    if "raises" in expected:
        with pytest.raises(StudyError, match="no answers"):
            RULES.score(given.truths, given.prediction)
    else:
        close(RULES.score(given.truths, given.prediction), [expected["accuracy"], expected["anls"]])


@cases("prior_combination")
def test_released_vectors_prior_combination(given, expected):
    combined = prior_with_header(np.uint8(given.question_map), np.uint8(given.answer_map), given.header_ratio)
    assert combined.tolist() == expected["with_header"]
    target = as_picture(combined) / 255
    close(target[PROBES], expected["target_probes"], 1 / 255)
    close(target.mean(), expected["target_mean"], 1 / 255)


@cases("forward_geometry")
def test_released_vectors_forward_geometry(given, expected):
    masks, grids = torch.tensor(given.logits).sigmoid(), [Grid(*grid) for grid in given.grids]
    batch = stack([], grids, [torch.ones(grid.rows * grid.cols, 1) for grid in grids], masks.shape[1])
    ids = WIRING.apply_mask(batch, OBJECTIVE.spare_header(masks, batch)).long()
    assert (ids[..., 0].tolist(), ids[..., 1].tolist()) == (expected["row_ids"], expected["col_ids"])
    close([picture.numpy()[PROBES] for picture in fold_with_first_grid(masks, grids)], expected["image_probes"])


@cases("evaluation_pipeline")
def test_released_vectors_evaluation_pipeline(given, expected):
    grids = list(map(headed, given.grids, given.header_ratios))
    kinds = torch.tensor([[0.2, 0.2] * 384, [0.2, -2.0] * 384])
    patches = [kinds[ink[: grid.rows * grid.cols]] for ink, grid in zip(given.ink, grids, strict=True)]
    batch = stack([], grids, patches, len(given.logits[0]))
    selection = replace(Selection(threshold=given.quantile), k=given.k if given.post_process else None)
    masks, ink = torch.tensor(given.logits).double().sigmoid().numpy(), RULES.inked(batch.pixels)
    for i, grid in enumerate(grids):
        kept = keep(selection, masks[i], np.array(given.attention[i]), ink[i], grid, RULES.threshold, RULES)
        seen = (kept | batch.header[i].numpy())[: grid.rows * grid.cols]
        assert seen.tolist() == np.ravel(expected["masks"][i]).tolist()
        close(RULES.pixel_ratio(kept, grid), expected["pixel_ratios"][i])


@cases("tv_gradient")
def test_released_vectors_tv_gradient(given, expected):
    masks = torch.tensor(given.masks, requires_grad=True)
    _, variation = minimality(masks, [Grid(*grid) for grid in given.grids])
    close(torch.autograd.grad(variation, masks)[0], expected["grad_tv"])


@cases("header_rows")
def test_released_vectors_header_rows(given, expected):
    grid = Grid(*given.grid, given.header_height / (given.header_height + given.page_height))
    assert WIRING.grid(grid).header_rows == expected["header_rows"]
    assert int(header_ratio(grid) * given.prior_height) == expected["prior_header_height"]


def test_a_label_that_is_too_long_keeps_its_end_token():
    assert WIRING.labels([[5, 6, 7, 8, 1], [5, 6, 1], [5, 1]], 3).tolist() == [[5, 6, 1], [5, 6, 1], [5, 1, 0]]
