"""A user's own head or size penalty. Each is tried on a small page first, so that a mistake is told at once."""

from collections.abc import Callable
from typing import Any

import torch
from docvxqa.core.errors import StudyError
from docvxqa.store.user_code import blaming, user_object
from torch import Tensor, nn
from vxqa.head import PageHead

ROWS, COLUMNS = 6, 7  # not square, so that swapped axes show


def trial_input(*shape: int) -> Tensor:
    return torch.rand(*shape, ROWS, COLUMNS, generator=torch.Generator().manual_seed(0))


def check(returned: Any, shape: tuple[int, ...], who: str, wanted: str) -> None:
    if not torch.is_tensor(returned) or returned.shape != shape:
        kind = f"the shape {tuple(returned.shape)}" if torch.is_tensor(returned) else f"a {type(returned).__name__}"
        raise StudyError(f"{who} returned {kind} for 2 pages of {ROWS} × {COLUMNS} patches. It must return {wanted}.")
    if not returned.isfinite().all():
        raise StudyError(f"{who} returned NaN or infinity, so the loss would not be finite. Mend it.")
    if not returned.requires_grad:
        raise StudyError(f"{who} returned a tensor without a gradient, so nothing could be trained. Mend it.")


@torch.enable_grad()
def own_head(setting: str, features: int) -> PageHead:
    make = user_object(setting)
    with blaming(f"The head {setting}"):
        head = PageHead(make(features)).eval()
        logits = head.inner(trial_input(2, features))
    check(logits, (2, 1, ROWS, COLUMNS), f"The head {setting}", "(batch, 1, rows, columns)")
    return head


@torch.enable_grad()
def own_minimality(setting: str) -> Callable[[Tensor], Tensor]:
    penalty = user_object(setting)
    with blaming(f"The penalty {setting}"):
        size = penalty(trial_input(2).requires_grad_())
    check(size, (), f"The penalty {setting}", "a scalar tensor")
    return penalty


def computed_by(head: nn.Module, features: int, minimality: str | None) -> list[float]:
    """Numbers that move with whatever these parts read, such as a file of constants."""
    results = [head.inner(trial_input(2, features))] if isinstance(head, PageHead) else []
    results += [own_minimality(minimality)(trial_input(2) ** power) for power in (1, 8)] if minimality else []
    return [float(f"{result.detach().double().norm():.5g}") for result in results]
