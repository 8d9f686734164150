"""The paper's Eq. 3. Weights go by role, because the paper and its code use γ and β the opposite way."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from vxqa.grid import Grid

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


def l1(mask: Pages) -> Loss:
    """λ1·|M|₁: keep little."""
    return L1_WEIGHT * mask.abs().mean()


def total_variation(mask: Pages) -> Loss:
    """The mean step between neighbours: keep it in one piece."""
    steps = torch.cat([mask.diff(dim=-2).flatten(), mask.diff(dim=-1).flatten()])
    return steps.abs().sum() / max(len(steps), 1)


def prior_loss(mask: Pages, prior: Pages) -> Loss:
    """MSE(M_p, M): keep the context."""
    return (mask - prior).square().mean()


def weighted_sum(terms: dict[str, Tensor], prior_weight: Weight, minimality_weight: Weight) -> Loss:
    minimality = terms["l1"] + terms["total_variation"]
    return prior_weight * terms["prior"] + minimality_weight * minimality + terms["answer"]


def vxqa_loss(
    mask: Tensor, prior: Tensor | None, answer_loss: Tensor, prior_weight: Weight = 5, minimality_weight: Weight = 0.5
) -> dict[str, Tensor]:
    """DocVXQA's loss: its `total`, and its terms `answer`, `l1`, `total_variation` and `prior`, unweighted.

    `mask` and `prior` have the shape (batch, rows, columns), and values from 0 to 1. Without a prior, that term is 0.
    `answer_loss` is the answer's loss on the masked pages, as a scalar.
    """
    prior = mask.detach() if prior is None else prior
    if mask.ndim != 3 or mask.shape != prior.shape:
        raise ValueError(f"mask and prior must both be (batch, rows, columns), not {mask.shape} and {prior.shape}")
    if (answer := torch.as_tensor(answer_loss)).ndim:
        raise ValueError(f"answer_loss must be a scalar, not {answer.shape}. Take its mean.")
    terms = {
        "answer": answer,
        "l1": l1(mask),
        "total_variation": total_variation(mask),
        "prior": prior_loss(mask, prior),
    }
    return {"total": weighted_sum(terms, prior_weight, minimality_weight), **terms}
