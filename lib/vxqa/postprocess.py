"""From a soft map to the patches that are kept: threshold, blank removal, components, top-k boxes.

Maps and masks have one value per slot; `grid.page` lays them out on the page.
"""

import math
from bisect import bisect_right

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage
from torch import Tensor
from vxqa.grid import Grid

Maps = Float[np.ndarray, "batch slots"]
Values = Float[np.ndarray, " slots"]
Kept = Bool[np.ndarray, " slots"]
BLANK_VARIANCE = 0.01


def above_value(values: Values, grid: Grid, level: float) -> Kept:
    return values > level


def above_quantile(values: Values, grid: Grid, level: float) -> Kept:
    """Level 0.7 keeps the top 30% of the page, whatever the values are."""
    return values > np.quantile(grid.page(values), level)


def is_rgb_square(values: int) -> bool:
    side = math.isqrt(values // 3)
    return side > 1 and values == 3 * side**2


def greys(pixels: Float[Tensor, "batch slots values"]) -> Float[Tensor, "batch slots greys"]:
    """A square patch of three colours as grey, so that the paper's tint is no ink. Any other is left as it is."""
    if not is_rgb_square(pixels.shape[-1]):
        return pixels
    return pixels.unflatten(-1, (-1, 3)) @ pixels.new_tensor([0.299, 0.587, 0.114])


def inked(pixels: Float[Tensor, "batch slots values"]) -> Bool[np.ndarray, "batch slots"]:
    values = greys(pixels)
    squares = (values - values.mean(-1, keepdim=True)).square().sum(-1)  # several times faster than `var` on a CPU
    return (squares > BLANK_VARIANCE * (values.shape[-1] - 1)).cpu().numpy()


def components(page: Bool[np.ndarray, "rows cols"]) -> tuple[np.ndarray, list[tuple[slice, slice]]]:
    """Number the 4-connected regions from 1, and give each one's bounding box."""
    numbers, _ = ndimage.label(page)
    return numbers, ndimage.find_objects(numbers)


def fill(boxes: list[tuple[slice, slice]], grid: Grid, slots: int) -> Kept:
    page = np.zeros(grid.page_shape, bool)
    for box in boxes:
        page[box] = True
    return grid.to_slots(page, slots)


def best_boxes(kept: Kept, values: Values, grid: Grid, k: int) -> list[tuple[slice, slice]]:
    """The boxes of the k regions with the highest peaks, best first."""
    numbers, boxes = components(grid.page(kept))
    peaks = np.full(len(boxes) + 1, -np.inf)
    np.maximum.at(peaks, numbers, grid.page(values))
    return [boxes[i] for i in np.argsort(-peaks[1:], kind="stable")[:k]]


def in_best_boxes(kept: Kept, values: Values, grid: Grid, k: int) -> Kept:
    return fill(best_boxes(kept, values, grid, k), grid, len(kept))


def equal_area(values: Values, ink: Kept, grid: Grid, area: float, k: int | None = None) -> Kept:
    """Exactly the best `area` of the page, to the nearest patch. Blank patches come last.

    With k, take as many patches as leaves their top-k boxes within the area, and fill up with the next best.
    """
    on_page = np.arange(len(values))[grid.page_slots]
    ties = np.random.default_rng(0).permutation(len(on_page))  # or a flat map would favour the top of the page
    ranked = on_page[np.lexsort((ties, -values[on_page], ~ink[on_page]))]
    count = round(area * len(ranked))

    def best(patches: int) -> Kept:
        kept = np.zeros(len(values), bool)
        kept[ranked[:patches]] = True
        return kept if k is None else in_best_boxes(kept, values, grid, k)

    kept = best(count if k is None else bisect_right(range(count + 1), count, key=lambda n: best(n).sum()) - 1)
    kept[ranked[~kept[ranked]][: count - kept.sum()]] = True
    return kept


def pixel_ratio(kept: Kept, grid: Grid) -> float:
    return float(grid.page(kept).mean())


def unit_scaled(values: np.ndarray) -> np.ndarray:
    """Stretched to [0, 1]; a flat map becomes 0."""
    return (values - values.min()) / (np.ptp(values) or 1)
