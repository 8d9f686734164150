"""The paper's Eq. 3: read the page, make a mask, read the masked page, and add up the losses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from docvxqa.core.grid import Grid
from docvxqa.core.reader import Batch, Look, Reader
from docvxqa.method import losses
from docvxqa.method.losses import Loss, Masks, PriorMaps
from torch import Tensor, nn


def soft_mask(head: nn.Module, look: Look) -> Masks:
    return head(look.features).squeeze(-1).sigmoid()


def spare_header(masks: Masks, batch: Batch) -> Masks:
    """The mask covers the page, never the question."""
    return masks.masked_fill(batch.header, 1.0)


@dataclass(frozen=True)
class Objective:
    """Weights go by role, because paper and code use γ and β the opposite way. A recipe may replace any step."""

    prior_weight: float
    minimality_weight: float
    unmasked_weight: float
    spare_header: Callable[[Masks, Batch], Masks] = spare_header
    l1: Callable[[Masks, Sequence[Grid]], Loss] = losses.l1
    total_variation: Callable[[Masks, Sequence[Grid]], Loss] = losses.total_variation
    prior_loss: Callable[[Masks, Sequence[Grid], Sequence[PriorMaps]], Loss] = losses.prior_loss


def mask_losses(
    reader: Reader,
    batch: Batch,
    answers: Sequence[str],
    masks: Masks,
    priors: Sequence[PriorMaps],
    objective: Objective,
) -> dict[str, Tensor]:
    """Eq. 3 for any mask, wherever it comes from."""
    seen = objective.spare_header(masks, batch)
    terms = {
        "answer": reader.answer_loss(batch, answers, seen),
        "l1": objective.l1(masks, batch.grids),
        "total_variation": objective.total_variation(masks, batch.grids),
        "prior": objective.prior_loss(seen, batch.grids, priors),
    }
    return losses.weighted(terms, objective.prior_weight, objective.minimality_weight)


def training_losses(
    reader: Reader, head: nn.Module, batch: Batch, priors: Sequence[PriorMaps], objective: Objective
) -> dict[str, Tensor]:
    """Two encoder passes: one gives the head its input and the unmasked loss, the other reads the masked page."""
    gold = [example.gold for example in batch.examples]
    look = reader.look(batch, gold)
    terms = mask_losses(reader, batch, gold, soft_mask(head, look), priors, objective)
    return terms | {"unmasked_answer": look.loss, "total": terms["total"] + objective.unmasked_weight * look.loss}
