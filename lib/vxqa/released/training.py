"""The released code's model and losses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from vxqa.grid import Grid
from vxqa.losses import Loss, Masks, PriorMaps, weighted_sum
from vxqa.pix2struct import PAD, Inputs, Labels
from vxqa.reader import Batch, Slots
from vxqa.step import Terms, batch_loss

PICTURE_SIZE = (512, 512)


def keep_gradients(optimiser: torch.optim.Optimizer) -> None:
    """no-zero-grad: each step adds its gradient to all the earlier ones."""


def matrix_l1(masks: Masks, grids: Sequence[Grid]) -> Loss:
    """matrix-l1: only the batch's largest mask counts, header and padding included."""
    return 10 * masks.abs().sum(1).amax() / masks.numel()


def matrix_tv(masks: Masks, grids: Sequence[Grid]) -> Loss:
    """matrix-tv: only the worst column counts, on a canvas that fits every grid in the batch."""
    height, width, losses = max(grid.rows for grid in grids), max(grid.cols for grid in grids), []
    for mask, grid in zip(masks, grids, strict=True):
        count = grid.rows * grid.cols
        canvas = mask.new_zeros(height, width)
        canvas[: grid.rows, : grid.cols] = mask[:count].view(grid.rows, grid.cols)
        if count < len(mask):  # padding has ids 0, which index the last cell
            written = mask[count - (count == canvas.numel()) :]  # the last value stays, and all get its gradient
            canvas[-1, -1] = mask[-1].detach() + (written - written.detach()).sum()
        column_sums = [canvas.diff(dim=axis).abs().sum(0) for axis in (0, 1)]
        losses.append(torch.stack([sums.amax() for sums in column_sums if len(sums)]).sum() / max(count - 1, 1))
    return torch.stack(losses).mean()


def mask_positions_too(batch: Batch, mask: Slots) -> Inputs:
    """masked-positions: the ids are multiplied as well, and the embedding then truncates them."""
    return torch.cat([batch.positions, batch.pixels], dim=-1) * mask[..., None]


def mask_header_too(masks: Masks, batch: Batch) -> Masks:
    """header-masked: the question can be masked like any other patch."""
    return masks


def header_ratio(grid: Grid) -> float:
    """The header's height over that of the page alone."""
    return grid.header_share / (1 - grid.header_share)


def prior_with_header(question: np.ndarray, answer: np.ndarray, ratio: float) -> np.ndarray:
    """Two 8-bit maps added and clipped, on their common part, under a header of ones."""
    height, width = np.minimum(question.shape, answer.shape)
    page = np.minimum(question[:height, :width].astype(int) + answer[:height, :width], 255)
    return np.pad(page, ((int(ratio * height), 0), (0, 0)), constant_values=255).astype(np.uint8)


def as_picture(values: np.ndarray) -> np.ndarray:
    return np.array(Image.fromarray(values).resize(PICTURE_SIZE, Image.Resampling.BILINEAR))


def fold_with_first_grid(masks: Masks, grids: Sequence[Grid]) -> Tensor:
    rows, cols = grids[0].rows, grids[0].cols
    folded = masks[:, : rows * cols].reshape(-1, 1, rows, cols)
    return nn.functional.interpolate(folded, PICTURE_SIZE, mode="bilinear")[:, 0]


def first_grid_prior_loss(masks: Masks, grids: Sequence[Grid], priors: Sequence[PriorMaps]) -> Loss:
    """first-grid: masks and priors meet as pictures, and every mask is folded like the batch's first."""
    targets = []
    for prior, grid in zip(priors, grids, strict=True):
        # The released priors are page-sized pictures; on a coarse map the header would round to nothing.
        question, answer = (
            as_picture((255 * part).round().astype(np.uint8)) for part in (prior.question, prior.answer)
        )
        targets.append(as_picture(prior_with_header(question, answer, header_ratio(grid))))
    return nn.functional.mse_loss(
        fold_with_first_grid(masks, grids), torch.from_numpy(np.stack(targets)).to(masks) / 255
    )


@dataclass(frozen=True)
class QuirkyLoss:
    """`batch_loss`, with some of its terms as the released code has them."""

    matrix_l1: bool
    matrix_tv: bool
    first_grid: bool
    header_masked: bool

    def __call__(
        self, masks: Masks, grids: Sequence[Grid], priors: Sequence[PriorMaps], answer_loss: Loss, *weights: float
    ) -> Terms:
        terms = batch_loss(masks, grids, priors, answer_loss, *weights)
        if self.matrix_l1:
            terms["l1"] = matrix_l1(masks, grids)
        if self.matrix_tv:
            terms["total_variation"] = matrix_tv(masks, grids)
        if self.first_grid:
            page_starts = masks.new_tensor([grid.page_slots.start for grid in grids])[:, None]
            header = torch.arange(masks.shape[1], device=masks.device) < page_starts
            seen = masks if self.header_masked else masks.masked_fill(header, 1.0)
            terms["prior"] = first_grid_prior_loss(seen, grids, priors)
        return terms | {"total": weighted_sum(terms, *weights)}


def padded_labels(tokens: list[list[int]], limit: int) -> Labels:
    """padded-labels: every answer is padded to the limit, and the padding is a target."""
    cut = [[*ids[:-1][: limit - 1], ids[-1]] for ids in tokens]  # a long one keeps its end token
    return torch.tensor([ids + [PAD] * (limit - len(ids)) for ids in cut])


def without_padding(previous: Labels) -> Tensor:
    """padded-labels: in training, the decoder does not attend to its padding. At evaluation a misspelling lets it."""
    return nn.functional.pad(previous[:, 1:] != PAD, (1, 0), value=True)  # the start token is the padding token too


def sum_over_predicted(attention: Tensor, labels: Labels, logits: Tensor) -> Slots:
    """padded-labels: a sum over heads, and over as many positions as are predicted not to be padding, less one."""
    positions = torch.arange(labels.shape[1], device=labels.device)
    counts = ((logits.argmax(-1) != PAD).sum(1, keepdim=True) - 1) % len(positions)  # -1 counts from the end
    return (attention.sum(1) * (positions < counts)[..., None]).sum(1)


def raw_features(batch: Batch, states: Tensor, attention: Slots) -> Tensor:
    """slot-batchnorm: raw ids, the encoder state, and the attention repeated to the state's width."""
    return torch.cat([batch.positions, states, attention[..., None].expand_as(states)], dim=-1)


class SlotNorm(nn.BatchNorm1d):
    """One page in the narrowest head gives a slot a single value, which has no variance. The stored one stands in."""

    def forward(self, states: Tensor) -> Tensor:
        if states[:, 0].numel() > 1:
            return super().forward(states)
        return nn.functional.batch_norm(states, self.running_mean, self.running_var, self.weight, self.bias)


def slot_batchnorm_head(features: int, width: int, slots: int) -> nn.Module:
    """slot-batchnorm: on (batch, slots, width), batch norm takes the slot for its channel."""
    sizes, layers = [features, width, width, width // 4], list[nn.Module]()
    for before, after in zip(sizes, sizes[1:], strict=False):
        layers += [nn.Linear(before, after), SlotNorm(slots), nn.LeakyReLU(0.01)]
    return nn.Sequential(*layers, nn.Linear(sizes[-1], 1))
