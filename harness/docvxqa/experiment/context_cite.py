"""ContextCite (Cohen-Wang et al. 2024, arXiv 2409.00729), with a page's phrases as its sources."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from docvxqa.data.lines import in_lines
from docvxqa.data.splits import unit_hash
from docvxqa.data.words import words_of
from scipy.optimize import minimize
from torch import Tensor
from vxqa.reader import Batch

SUBSETS = 64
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
    """On standardised inputs. Each weight is the difference of two that are not negative, so the penalty is smooth."""
    scales = np.where(inputs.std(0) > 0, inputs.std(0), 1)
    standard = (inputs - inputs.mean(0)) / scales
    both = np.hstack([standard, -standard])

    def loss(parts: np.ndarray) -> tuple[float, np.ndarray]:
        errors = both @ parts - (outputs - outputs.mean())
        return (errors**2).mean() / 2 + SPARSITY * parts.sum(), both.T @ errors / len(errors) + SPARSITY

    start = np.zeros(both.shape[1])
    return np.subtract(*minimize(loss, start, jac=True, bounds=[(0, None)] * len(start)).x.reshape(2, -1)) / scales


def logits_per_token(losses: np.ndarray, tokens: int) -> np.ndarray:
    """From each answer's mean loss to the log-odds of the whole answer, divided by its tokens."""
    whole = tokens * losses.clip(min=1e-7)
    return (-whole - np.log(-np.expm1(-whole))) / tokens


@torch.no_grad()
def context_cite(batch: Batch, reader: Any, losses: Callable[..., Tensor] = answer_losses) -> Iterator[np.ndarray]:
    """Hide random halves of the phrases, and fit a sparse line to the log-odds of the model's own answer."""
    for index, answer in enumerate(reader.answer(batch)):
        example, grid = batch.examples[index], batch.grids[index]
        phrases = [phrase for line in in_lines(words_of(example)) for phrase in line]
        if not phrases:
            yield np.zeros(grid.page_shape)
            continue
        touched = np.stack([grid.coverage(word.box for word in phrase) > 0 for phrase in phrases])
        shown = np.random.default_rng(int(unit_hash(example.key) * 2**48)).random((SUBSETS, len(phrases))) < 0.5
        pages = torch.from_numpy(np.stack([~touched[~subset].any(0) for subset in shown]))
        found = torch.cat([losses(reader, batch, index, answer, part) for part in pages.split(16)])
        tokens = reader.token_count(answer) if hasattr(reader, "token_count") else 1
        weights = lasso(shown.astype(float), logits_per_token(found.double().cpu().numpy(), tokens))
        yield np.where(touched, weights[:, None, None], weights.min()).max(0)
