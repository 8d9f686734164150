"""The mask head: from each patch's position, encoder state and decoder attention to one logit."""

from torch import nn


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
