"""What the method needs from a question-answering model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from vxqa.errors import StudyError
from vxqa.example import Example
from vxqa.grid import Grid

Slots = Float[Tensor, "batch slots"]


@dataclass(frozen=True)
class Batch:
    examples: list[Example]
    grids: list[Grid]
    pixels: Float[Tensor, "batch slots values"]  # each patch's pixels, scaled to about unit variance on a page
    positions: Float[Tensor, "batch slots 2"]  # row and column, from 1; padding has 0

    @property
    def real(self) -> Bool[Tensor, "batch slots"]:
        return self.positions[..., 0] > 0

    @property
    def header(self) -> Bool[Tensor, "batch slots"]:
        header_rows = self.positions.new_tensor([grid.header_rows for grid in self.grids])
        return self.real & (self.positions[..., 0] <= header_rows[:, None])

    @property
    def place_on_page(self) -> Float[Tensor, "batch slots 2"]:
        """Positions as shares of each grid, which mean the same on pages of any shape."""
        return self.positions / self.positions.amax(dim=1, keepdim=True)

    def pick(self, indices: Sequence[int]) -> Self:
        chosen = list(indices)
        parts: list[Any] = [v[chosen] if torch.is_tensor(v) else [v[i] for i in chosen] for v in vars(self).values()]
        return type(self)(*parts)


def stack(examples: Sequence[Example], grids: Sequence[Grid], patches: Sequence[Tensor], slots: int) -> Batch:
    """Pad pages of different grids to `slots` patches each."""
    most = max(grid.rows * grid.cols for grid in grids)
    if most > slots:
        raise StudyError(f"A page has {most} patches, and the model has room for {slots}. Raise reader.max_patches.")
    pixels = patches[0].new_zeros(len(grids), slots, patches[0].shape[-1])
    positions = pixels.new_zeros(len(grids), slots, 2)
    for i, (grid, page) in enumerate(zip(grids, patches, strict=True)):
        index = torch.arange(grid.rows * grid.cols)
        pixels[i, : len(index)] = page
        positions[i, : len(index)] = torch.stack([index // grid.cols, index % grid.cols], dim=1) + 1
    return Batch(list(examples), list(grids), pixels, positions)


@dataclass(frozen=True)
class Look:
    """One pass over the unmasked page."""

    answers: list[str]
    loss: Float[Tensor, ""]  # the answers' cross-entropy
    features: Float[Tensor, "batch slots features"]  # the mask head's input
    attention: Slots  # from the answer's tokens


class Reader(Protocol):
    encoder: nn.Module  # the parts that mask training may change; both are empty for a frozen reader
    decoder: nn.Module
    slots: int
    device: torch.device

    @property
    def feature_size(self) -> int: ...

    def prepare(self, examples: Sequence[Example]) -> Batch: ...

    def answer(self, batch: Batch, mask: Slots | None = None) -> list[str]:
        """Answer from the page alone, or from what a mask keeps of it."""

    def look(self, batch: Batch, answers: Sequence[str] | None = None) -> Look:
        """Follow the given answers token by token; by default, the model's own."""

    def answer_loss(self, batch: Batch, answers: Sequence[str], mask: Slots) -> Float[Tensor, ""]:
        """The answers' cross-entropy on the masked page, differentiable in the mask."""

    def rollout(self, batch: Batch) -> Slots:
        """Attention rollout (Abnar and Zuidema 2020) from the model's own answer."""

    def grad_cam(self, batch: Batch) -> Slots:
        """Grad-CAM (Selvaraju et al. 2017) of the log-probability of the model's own answer."""

    def randomise(self, share: float, seed: int) -> None:
        """Destroy the weights of this share of the layers, from the output down (Adebayo et al. 2018)."""
