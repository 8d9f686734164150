"""The mask's losses. Each is a mean over a page's own patches, then over the pages: header and padding never count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from docvxqa.core.grid import Grid
from jaxtyping import Float
from torch import Tensor

Masks = Float[Tensor, "batch slots"]
Pages = Float[Tensor, "*batch rows cols"]
Loss = Float[Tensor, ""]
Weight = float | int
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


def size(page: Pages) -> Loss:
    """λ1·|M|₁: keep little."""
    return L1_WEIGHT * page.abs().mean()


def roughness(page: Pages) -> Loss:
    """Total variation, as the mean step between neighbours: keep it in one piece."""
    steps = torch.cat([page.diff(dim=-2).flatten(), page.diff(dim=-1).flatten()])
    return steps.abs().sum() / max(len(steps), 1)


def distance(page: Pages, prior: Pages) -> Loss:
    """MSE(M_p, M): keep the context."""
    return (page - prior).square().mean()


def weighted(terms: dict[str, Tensor], prior_weight: Weight, minimality_weight: Weight) -> dict[str, Tensor]:
    """Eq. 3. Weights go by role, because paper and code use γ and β the opposite way."""
    minimality = terms["l1"] + terms["total_variation"]
    return {"total": prior_weight * terms["prior"] + minimality_weight * minimality + terms["answer"], **terms}


def vxqa_loss(
    mask: Tensor, prior: Tensor, answer_loss: Tensor, prior_weight: Weight = 5, minimality_weight: Weight = 0.5
) -> dict[str, Tensor]:
    """DocVXQA's loss: its `total`, and its terms `answer`, `l1`, `total_variation` and `prior`, unweighted.

    `mask` and `prior` have the shape (batch, rows, columns), and values from 0 to 1. `answer_loss` is the answer's
    loss on the masked pages, as a scalar.
    """
    if mask.ndim != 3 or mask.shape != prior.shape:
        raise ValueError(f"mask and prior must both be (batch, rows, columns), not {mask.shape} and {prior.shape}")
    if (answer := torch.as_tensor(answer_loss)).ndim:
        raise ValueError(f"answer_loss must be a scalar, not {answer.shape}. Take its mean.")
    terms = {"answer": answer, "l1": size(mask), "total_variation": roughness(mask), "prior": distance(mask, prior)}
    return weighted(terms, prior_weight, minimality_weight)


# The study's pages differ in shape and lie in rows of slots, so it takes the same terms page by page.


def l1(masks: Masks, grids: Sequence[Grid]) -> Loss:
    return torch.stack([size(page) for page in pages(masks, grids)]).mean()


def total_variation(masks: Masks, grids: Sequence[Grid]) -> Loss:
    return torch.stack([roughness(page) for page in pages(masks, grids)]).mean()


def prior_loss(masks: Masks, grids: Sequence[Grid], priors: Sequence[PriorMaps]) -> Loss:
    targets = [masks.new_tensor(prior.on(grid)) for prior, grid in zip(priors, grids, strict=True)]
    return torch.stack([distance(*pair) for pair in zip(pages(masks, grids), targets, strict=True)]).mean()
