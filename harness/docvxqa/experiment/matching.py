"""The comparison at matched mean area. Each page keeps an area of its own, as it does under a threshold."""

from collections.abc import Sequence

import numpy as np
from docvxqa.store.processes import chunks
from scipy.special import expit, logit
from vxqa.evaluate import Explainer, Rules
from vxqa.example import Example
from vxqa.reader import Reader


def cut_for_area(pages: Sequence[np.ndarray], area: float) -> float:
    """The value above which the pages keep this share of their patches, on average, or as near to it as they can."""
    values = np.concatenate([page.ravel() for page in pages])
    shares = np.concatenate([np.full(page.size, 1 / page.size / len(pages)) for page in pages])
    order = np.argsort(-values)
    first_dropped = order[min(int(np.searchsorted(shares[order].cumsum(), area + 1e-9)), len(order) - 1)]
    # Rounded, so that the last bits of a mask, which differ between machines, give the same cut and the same rows.
    return float(expit(np.ceil(100 * logit(values[first_dropped]).clip(-700, 36)) / 100))


def matching_cut(
    explainer: Explainer, area: float, examples: Sequence[Example], reader: Reader, rules: Rules, batch_size: int
) -> float:
    """Blank patches are dropped, as they are from the map whose area is matched."""
    pages = []
    for batch in map(reader.prepare, chunks(examples, batch_size)):
        inked_maps = explainer.maps(batch) * rules.inked(batch.pixels)
        pages += [grid.page(values) for grid, values in zip(batch.grids, inked_maps, strict=True)]
    return cut_for_area(pages, area)
