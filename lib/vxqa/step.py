"""One training step's losses: read the page, make a mask, read the masked page, and apply Eq. 3."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from vxqa.grid import Grid
from vxqa.head import logits_of
from vxqa.losses import Loss, Masks, PriorMaps, vxqa_loss, weighted_sum
from vxqa.reader import Batch, Look, Reader

Terms = dict[str, Tensor]


def soft_mask(head: nn.Module, look: Look, batch: Batch) -> Masks:
    return logits_of(head, look, batch).sigmoid()


def spare_header(masks: Masks, batch: Batch) -> Masks:
    """The mask covers the page, never the question."""
    return masks.masked_fill(batch.header, 1.0)


def batch_loss(
    masks: Masks, grids: Sequence[Grid], priors: Sequence[PriorMaps], answer_loss: Loss, *weights: float
) -> Terms:
    """Pages differ in shape, so Eq. 3 takes them one by one. Header and padding never count."""
    pages = [
        vxqa_loss(grid.page(mask)[None], mask.new_tensor(prior.on(grid))[None], answer_loss, *weights)
        for mask, grid, prior in zip(masks, grids, priors, strict=True)
    ]
    return {name: torch.stack([page[name] for page in pages]).mean() for name in pages[0]}


@dataclass(frozen=True)
class Objective:
    """The defaults are the released code's weights. Its quirks replace the two functions."""

    prior_weight: float = 5.0
    minimality_weight: float = 0.5
    unmasked_weight: float = 2.0  # of the answer's loss on the whole page, which Eq. 3 lacks
    spare_header: Callable[[Masks, Batch], Masks] = spare_header
    loss: Callable[..., Terms] = batch_loss
    minimality: Callable[[Tensor], Loss] | None = None  # in place of L1 and total variation


def mask_losses(
    reader: Reader,
    batch: Batch,
    answers: Sequence[str],
    masks: Masks,
    priors: Sequence[PriorMaps],
    objective: Objective,
) -> Terms:
    """Eq. 3 for any mask, wherever it comes from."""
    answer_loss = reader.answer_loss(batch, answers, objective.spare_header(masks, batch))
    weights = objective.prior_weight, objective.minimality_weight
    terms = objective.loss(masks, batch.grids, priors, answer_loss, *weights)
    if objective.minimality:
        sizes = [objective.minimality(grid.page(mask)[None]) for mask, grid in zip(masks, batch.grids, strict=True)]
        terms |= {"l1": torch.stack(sizes).mean(), "total_variation": masks.new_zeros(())}
        terms["total"] = weighted_sum(terms, *weights)
    return terms


def training_losses(
    reader: Reader, head: nn.Module, batch: Batch, priors: Sequence[PriorMaps], objective: Objective
) -> Terms:
    """Two encoder passes: one gives the head its input and the unmasked loss, the other reads the masked page."""
    gold = [example.gold for example in batch.examples]
    look = reader.look(batch, gold)
    terms = mask_losses(reader, batch, gold, soft_mask(head, look, batch), priors, objective)
    return terms | {"unmasked_answer": look.loss, "total": terms["total"] + objective.unmasked_weight * look.loss}
