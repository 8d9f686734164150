"""Muon (Jordan et al. 2024): momentum whose singular values are all brought near 1.

torch has it too, but in bf16, which most processors only emulate, slowly.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

MOMENTUM, DECAY = 0.95, 0.02
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def orthogonalised(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    (a, b, c), matrix = NEWTON_SCHULZ, matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


@torch.no_grad()
def muon_step(matrices: Sequence[Tensor], momenta: Sequence[Tensor], rate: float) -> None:
    for weight, momentum in zip(matrices, momenta, strict=True):
        assert weight.grad is not None
        momentum.lerp_(weight.grad, 1 - MOMENTUM)
        weight.mul_(1 - rate * DECAY).sub_(orthogonalised(weight.grad.lerp(momentum, MOMENTUM)), alpha=rate)
