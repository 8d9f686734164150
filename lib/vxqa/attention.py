"""What all readers do with attention and gradients."""

import torch
from torch import Tensor, nn


def standardised_log(attention: Tensor, real: Tensor) -> Tensor:
    """Attention spans orders of magnitude and shrinks as pages grow, so the head gets its z-score per page."""
    logs, weights = attention.clamp_min(1e-9).log(), real / real.sum(-1, keepdim=True)
    centred = logs - (logs * weights).sum(-1, keepdim=True)
    return real * centred / ((centred**2 * weights).sum(-1, keepdim=True) + 1e-6).sqrt()


def roll_down(relevance: Tensor, attention: Tensor) -> Tensor:
    """One layer of rollout: half of the relevance follows the attention, and half the residual connection."""
    return (relevance + torch.einsum("...q,...qk->...k", relevance, attention)) / 2


def class_activation(states: Tensor, gradients: Tensor, real: Tensor) -> Tensor:
    """Grad-CAM: weigh each channel by its gradient's mean over the patches, sum, and keep the positive part."""
    weights = (gradients * real[..., None]).sum(-2, keepdim=True) / real.sum(-1)[..., None, None]
    return (states * weights).sum(-1).relu() * real


@torch.no_grad()
def scramble(layers: list[nn.Module], share: float, seed: int) -> None:
    """Replace the last layers' matrices by noise of the same scale."""
    generator = torch.Generator().manual_seed(seed)
    for layer in layers[::-1][: round(share * len(layers))]:
        for weight in layer.parameters():
            if weight.ndim == 2:
                weight.copy_(torch.randn(weight.shape, generator=generator) * float(weight.std()))
