"""ContextCite (Cohen-Wang et al. 2024, arXiv 2409.00729), with a page's phrases as its sources."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from docvxqa.data.lines import in_lines
from docvxqa.data.splits import unit_hash
from docvxqa.data.words import words_of
from scipy.optimize import minimize
from torch import Tensor
from vxqa.reader import Batch

SUBSETS = 32
SPARSITY = 0.01  # the weight of the L1 penalty


def answer_losses(reader: Any, batch: Batch, index: int, answer: str, pages: Tensor) -> Tensor:
    """One answer's loss under each of several masks of one page."""
    copies = batch.pick([index] * len(pages))
    masks = copies.header.float()
    masks[:, copies.grids[0].page_slots] = pages.flatten(1).to(masks)
    if hasattr(reader, "answer_losses"):
        return reader.answer_losses(copies, [answer] * len(pages), masks)
    return torch.stack([reader.answer_loss(copies.pick([0]), [answer], mask[None]) for mask in masks])


def lasso(inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Each weight is the difference of two that are not negative, which makes the penalty smooth."""
    both = np.hstack([inputs - inputs.mean(0), inputs.mean(0) - inputs])

    def loss(parts: np.ndarray) -> tuple[float, np.ndarray]:
        errors = both @ parts - (outputs - outputs.mean())
        return (errors**2).mean() / 2 + SPARSITY * parts.sum(), both.T @ errors / len(errors) + SPARSITY

    start = np.zeros(both.shape[1])
    return np.subtract(*minimize(loss, start, jac=True, bounds=[(0, None)] * len(start)).x.reshape(2, -1))


@torch.no_grad()
def context_cite(batch: Batch, reader: Any) -> Iterator[np.ndarray]:
    """Show random halves of the phrases, and fit a sparse line to the log-odds of the model's own answer."""
    for index, (example, grid, answer) in enumerate(
        zip(batch.examples, batch.grids, reader.answer(batch), strict=True)
    ):
        phrases = [phrase for line in in_lines(words_of(example)) for phrase in line]
        if not phrases:
            yield np.zeros(grid.page_shape)
            continue
        touched = np.stack([grid.coverage(word.box for word in phrase) > 0 for phrase in phrases])
        shown = np.random.default_rng(int(unit_hash(example.key) * 2**48)).random((SUBSETS, len(phrases))) < 0.5
        pages = torch.from_numpy(np.stack([touched[subset].any(0) | ~touched.any(0) for subset in shown]))
        found = torch.cat([answer_losses(reader, batch, index, answer, part) for part in pages.split(16)])
        losses = found.double().clamp_min(1e-6).cpu().numpy()
        weights = lasso(shown.astype(float), -losses - np.log(-np.expm1(-losses)))
        yield np.where(touched, weights[:, None, None], weights.min()).max(0)
