"""Toys small enough for exact answers: the bottleneck, a density estimate, and two penalties."""

import io
import math
from collections import defaultdict
from functools import cache
from itertools import combinations, product

import numpy as np
import torch
from docvxqa.show.drawing import veiled
from docvxqa.show.style import BLUE, GREY, VERMILION, panels, png
from matplotlib.figure import Figure
from PIL import Image
from scipy import stats
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from vxqa import losses
from vxqa.grid import Grid

from teaching.panel import Panel, View, slider

CELLS = ("label", "A", "B", "C", "logo")
LABEL_ODDS = (0.7, 0.2, 0.1)  # how often the label says A, B or C


def as_image(figure: Figure) -> Image.Image:
    return Image.open(io.BytesIO(png(figure)))


def toy_pages() -> list[tuple[tuple[int, ...], int, float]]:
    """Every page, its answer and its probability. The label says which of the bits A, B and C is the answer."""
    return [
        ((label, *bits), bits[label], odds / 16)
        for label, odds in enumerate(LABEL_ODDS)
        for bits in product((0, 1), repeat=4)
    ]


def information(kept: tuple[str, ...]) -> tuple[float, float]:
    """I(X; X⊙M) and I(X⊙M; Y) in bits, by counting. The first is the kept cells' entropy."""
    joint: dict[tuple[int, ...], np.ndarray] = defaultdict(lambda: np.zeros(2))
    for page, answer, probability in toy_pages():
        joint[tuple(page[CELLS.index(cell)] for cell in kept)][answer] += probability
    table = np.array(list(joint.values()))
    seen, answers, both = (float(stats.entropy(p, base=2)) for p in (table.sum(1), table.sum(0), table.ravel()))
    return seen, max(0.0, seen + answers - both)


@cache
def all_masks() -> dict[tuple[str, ...], tuple[float, float]]:
    return {kept: information(kept) for size in range(len(CELLS) + 1) for kept in combinations(CELLS, size)}


def best_mask(beta: float) -> View:
    masks = all_masks()
    best = min(masks, key=lambda kept: round(beta * masks[kept][0] - masks[kept][1], 9))
    points = np.array(sorted(masks.values(), key=lambda point: (round(point[0], 9), -point[1])))
    front = points[points[:, 1] >= np.maximum.accumulate(points[:, 1]) - 1e-9]
    figure, ((panel,),) = panels(1, 1, 5.6, 3.2)
    panel.step(*front.T, where="post", color=BLUE, label="the best for its cost")
    panel.scatter(*points.T, color=GREY, s=14, label="every mask")
    panel.scatter(*masks[best], color=VERMILION, marker="*", s=220, zorder=3, label=f"chosen at β = {beta:.2f}")
    panel.axline(masks[best], slope=beta, color=VERMILION, ls="--", lw=1)
    panel.set(xlabel="kept of the page, I(X; X⊙M), in bits", ylabel="known of the answer, in bits", ylim=(-0.07, 1.3))
    panel.legend(frameon=False, loc="upper left", fontsize=8)
    cost, worth = masks[best]
    return View(
        as_image(figure), f"Keep {', '.join(best) or 'nothing'}: {cost:.2f} bits of the page, {worth:.2f} of the answer"
    )


def bottleneck() -> Panel:
    return Panel(best_mask, beta=slider("price β", 0.0, 0.0, 0.5, 0.01))


def kde_information(dimensions: int, samples: int, rng: np.random.Generator) -> float:
    """I(X; X + noise) in bits, with the output's density estimated by a kernel on each sample. Truly d/2."""
    clean = rng.standard_normal((samples, dimensions))
    log_kernel = -cdist(clean + rng.standard_normal(clean.shape), clean, "sqeuclidean") / 2
    return float((log_kernel.diagonal() - logsumexp(log_kernel, axis=1)).mean() + math.log(samples)) / math.log(2)


def kde_view(samples: int) -> View:
    dimensions, rng = [1, 2, 4, 8, 16, 32, 64], np.random.default_rng(0)
    estimates = [kde_information(d, samples, rng) for d in dimensions]
    figure, ((panel,),) = panels(1, 1, 5.6, 3.2)
    panel.plot(dimensions, np.divide(dimensions, 2), color=BLUE, label="true")
    panel.plot(dimensions, estimates, "s-", color=VERMILION, label="estimated")
    panel.axhline(math.log2(samples), color=GREY, ls="--", lw=1, label=f"log₂ of {samples} samples")
    panel.set(xlabel="dimensions", ylabel="mutual information, in bits")
    panel.legend(frameon=False)
    return View(
        as_image(figure),
        f"In {dimensions[-1]} dimensions it is {dimensions[-1] / 2:.0f} bits; the estimate says {estimates[-1]:.1f}",
    )


def density_estimate() -> Panel:
    return Panel(kde_view, samples=slider("samples", 100, 20, 400, 20))


def scattered(moved: int) -> View:
    """A block of 24 patches, of which some have been moved elsewhere."""
    grid, rng = Grid(10, 16), np.random.default_rng(0)
    mask = np.zeros(grid.page_shape)
    mask[3:7, 5:11] = 1
    inside, outside = (rng.permutation(np.flatnonzero(mask == value))[:moved] for value in (1, 0))
    mask.flat[inside], mask.flat[outside] = 0, 1
    masks = torch.from_numpy(mask.reshape(1, -1))
    l1, variation = losses.l1(grid.page(masks[0])), losses.total_variation(grid.page(masks[0]))
    text = f"The mask's mean is {mask.mean():.3f}. Times λ₁ = 2, L1 is {l1:.3f}. Total variation is {variation:.3f}."
    return View(veiled(Image.new("RGB", (16, 10), "white"), grid, mask, longest=400), text)


def two_penalties() -> Panel:
    return Panel(scattered, moved=slider("patches moved", 6, 0, 24, 1))
