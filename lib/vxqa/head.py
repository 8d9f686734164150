"""The mask head: from each patch's position, encoder state and decoder attention to one logit."""

import torch
from einops import rearrange
from torch import Tensor, nn
from vxqa.reader import Batch, Look, Slots

SURE = 20.0  # a logit whose sigmoid is 1


def mask_head(features: int, width: int = 64) -> nn.Module:
    """An MLP that sees one patch at a time, from (..., features) to (..., 1). A sigmoid of that is the mask."""
    return nn.Sequential(
        nn.Linear(features, width),
        nn.LeakyReLU(),
        nn.Linear(width, width),
        nn.LeakyReLU(),
        nn.Linear(width, width // 4),
        nn.LeakyReLU(),
        nn.Linear(width // 4, 1),
    )


class PageHead(nn.Module):
    """Holds a head that sees a whole page, from (batch, features, rows, columns) to (batch, 1, rows, columns)."""

    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, features: Tensor, batch: Batch) -> Slots:
        logits = torch.where(batch.header, SURE, -SURE).to(features)
        for grid in dict.fromkeys(batch.grids):
            alike = [index for index, other in enumerate(batch.grids) if other == grid]
            pages = rearrange(features[alike, grid.page_slots], "b (rows cols) f -> b f rows cols", cols=grid.cols)
            logits[alike, grid.page_slots] = self.inner(pages).flatten(1)
        return logits


def logits_of(head: nn.Module, look: Look, batch: Batch) -> Slots:
    return head(look.features, batch) if isinstance(head, PageHead) else head(look.features).squeeze(-1)
