"""The mask's losses. Each is a mean over a page's own patches, then over the pages: header and padding never count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from docvxqa.core.grid import Grid
from jaxtyping import Float
from torch import Tensor

Masks = Float[Tensor, "batch slots"]
Loss = Float[Tensor, ""]
L1_WEIGHT = 2.0  # λ1. The paper gives none; this is the released code's scale at its batch size of 5


@dataclass(frozen=True)
class PriorMaps:
    """Where a retriever finds the question and the gold answer on the page, in [0, 1]."""

    question: Float[np.ndarray, "height width"]
    answer: Float[np.ndarray, "height width"]

    def on(self, grid: Grid) -> Float[np.ndarray, "rows cols"]:
        """M_p: the two maps added, clipped at 1, and averaged over each patch."""
        return grid.resample(np.minimum(self.question + self.answer, 1))


def pages(masks: Masks, grids: Sequence[Grid]) -> list[Float[Tensor, "rows cols"]]:
    return [grid.page(mask) for mask, grid in zip(masks, grids, strict=True)]


def l1(masks: Masks, grids: Sequence[Grid]) -> Loss:
    """λ1·|M|₁: keep little."""
    return L1_WEIGHT * torch.stack([page.abs().mean() for page in pages(masks, grids)]).mean()


def total_variation(masks: Masks, grids: Sequence[Grid]) -> Loss:
    """The mean step between neighbours: keep it in one piece."""
    steps = [torch.cat([page.diff(dim=0).flatten(), page.diff(dim=1).flatten()]) for page in pages(masks, grids)]
    return torch.stack([step.abs().sum() / max(len(step), 1) for step in steps]).mean()


def prior_loss(masks: Masks, grids: Sequence[Grid], priors: Sequence[PriorMaps]) -> Loss:
    """MSE(M_p, M): keep the context."""
    targets = [masks.new_tensor(prior.on(grid)) for prior, grid in zip(priors, grids, strict=True)]
    errors = [(page - target).square().mean() for page, target in zip(pages(masks, grids), targets, strict=True)]
    return torch.stack(errors).mean()
