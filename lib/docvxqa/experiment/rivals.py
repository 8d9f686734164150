"""Today's rivals, which the paper does not compare with. Each is written as a user's own explainer would be."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from captum.attr import Occlusion
from docvxqa.core.example import Word
from docvxqa.core.reader import Batch
from docvxqa.data.lines import in_lines
from docvxqa.data.words import words_of
from rapidfuzz.distance import Levenshtein
from torch import Tensor

GENERIC_QUESTION = "Describe the page."
BLOCKS = 4  # along each side of the page
CELLS = 128  # along each side of the look-up's map


def place_of(answer: str, words: Sequence[Word]) -> Sequence[Word]:
    """The run of words, in reading order, that is spelt most like the answer. The first wins a tie."""
    ordered = [word for line in in_lines(words) for phrase in line for word in phrase]
    lengths = range(1, len(answer.split()) + 3)
    runs = [ordered[start : start + length] for length in lengths for start in range(len(ordered) - length + 1)]
    wanted = "".join(answer.lower().split())
    return max(
        runs,
        key=lambda run: Levenshtein.normalized_similarity("".join(w.text for w in run).lower(), wanted),
        default=(),
    )


def answer_lookup(batch: Batch, reader: Any) -> Iterator[np.ndarray]:
    """Find the model's answer among the page's words, and grow outward from it. It needs nothing else."""
    centres = (np.arange(CELLS) + 0.5) / CELLS
    for example, answer in zip(batch.examples, reader.answer(batch), strict=True):
        (width, height), distances = example.load_page().size, []
        for _, (x0, y0, x1, y1) in place_of(answer, words_of(example)):
            across, down = (np.maximum(low - centres, centres - high).clip(min=0) for low, high in ((x0, x1), (y0, y1)))
            distances.append(np.hypot(height * down[:, None], width * across))
        yield -np.min(distances, axis=0) if distances else np.zeros((1, 1))


def relative_attention(batch: Batch, reader: Any) -> Iterator[np.ndarray]:
    """Attention under the question, divided by attention under a generic one (Zhang et al. 2025, arXiv 2502.17422)."""
    generic = reader.prepare([replace(example, question=GENERIC_QUESTION) for example in batch.examples])
    with torch.no_grad():
        asked, usual = (reader.look(pages).attention.double().cpu().numpy() for pages in (batch, generic))
    for grid, other_grid, own, other in zip(batch.grids, generic.grids, asked, usual, strict=True):
        other = other_grid.page(other)
        other = other if other_grid == grid else grid.resample(other)  # a question's header moves the patches
        yield grid.page(own) / np.maximum(other, 1e-12)


def occlusion(batch: Batch, reader: Any) -> Iterator[np.ndarray]:
    """How much less likely the model's answer is with each block hidden (Zeiler and Fergus 2014), through Captum."""
    for index, (grid, answer) in enumerate(zip(batch.grids, reader.answer(batch), strict=True)):

        def likelihood(pages: Tensor, index: int = index, answer: str = answer) -> Tensor:
            copies = batch.pick([index] * len(pages))
            masks = copies.header.float()
            masks[:, copies.grids[0].page_slots] = pages.flatten(1)
            if hasattr(reader, "answer_losses"):
                return -reader.answer_losses(copies, [answer] * len(pages), masks)
            return -torch.stack([reader.answer_loss(copies.pick([0]), [answer], mask[None]) for mask in masks])

        block = tuple(math.ceil(side / BLOCKS) for side in grid.page_shape)
        whole = torch.ones(1, *grid.page_shape, device=reader.device)
        yield Occlusion(likelihood).attribute(whole, block, block, perturbations_per_eval=BLOCKS**2)[0].cpu().numpy()


FUNCTIONS = {"answer-lookup": answer_lookup, "relative-attention": relative_attention, "occlusion": occlusion}
