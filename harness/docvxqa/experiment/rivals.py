"""Today's rivals, which the paper does not compare with. Each is written as a user's own explainer would be."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from captum.attr import Occlusion
from docvxqa.core.settings import PriorSettings
from docvxqa.data.lines import in_lines, words_in
from docvxqa.data.words import words_of
from docvxqa.experiment.context_cite import answer_losses, context_cite
from docvxqa.models.loading import Prior, load_prior
from rapidfuzz.distance import Levenshtein
from scipy.ndimage import distance_transform_edt
from vxqa.example import Word
from vxqa.losses import PriorMaps
from vxqa.reader import Batch
from vxqa.released.evaluation import first_token_attention

GENERIC_QUESTION = "Describe the page."
BLOCKS = 4  # along each side of the page


def attention_row(batch: Batch, reader: Any) -> Iterator[np.ndarray]:
    """Attention from the answer's first token, plus its highest value in each patch's row, which finds labels."""
    for grid, slots in zip(batch.grids, first_token_attention(reader, batch), strict=True):
        attention = grid.page(slots).astype(float)
        yield attention + attention.max(axis=1, keepdims=True)


def place_of(answer: str, ordered: Sequence[Word]) -> Sequence[Word]:
    """The run of words, in reading order, that is spelt most like the answer. The first wins a tie."""
    lengths = range(1, len(answer.split()) + 3)
    runs = [ordered[start : start + length] for length in lengths for start in range(len(ordered) - length + 1)]
    wanted = "".join(answer.lower().split())
    return max(
        runs,
        key=lambda run: Levenshtein.normalized_similarity("".join(w.text for w in run).lower(), wanted),
        default=(),
    )


def answer_lookup(batch: Batch, reader: Any) -> Iterator[np.ndarray]:
    """Find the model's answer among the page's words. Keep it, then the rest of its line, then what lies nearest."""
    for example, grid, answer in zip(batch.examples, batch.grids, reader.answer(batch), strict=True):
        lines = in_lines(words_of(example))
        found = place_of(answer, words_in(lines))
        beside = words_in(line for line in lines if set(found) & set(words_in([line])))
        on_answer, on_line = (grid.coverage(word.box for word in words) > 0 for words in (found, beside))
        if not on_answer.any():
            yield np.zeros(grid.page_shape)
            continue
        width, height = example.load_page().size
        distance = distance_transform_edt(~on_answer, sampling=(height / grid.rows, width / grid.cols))
        yield on_line - distance / (distance.max() + 1)


def relative_attention(batch: Batch, reader: Any) -> Iterator[np.ndarray]:
    """Attention under the question, divided by attention under a generic one (Zhang et al. 2025, arXiv 2502.17422).

    Both are read at the position before the answer's first token, which is all that an empty answer has. A reader
    that does not write token by token has no such position, and follows its answer to the question both times.
    """
    generic = reader.prepare([replace(example, question=GENERIC_QUESTION) for example in batch.examples])
    followed = [""] * len(batch.examples) if getattr(reader, "writes_tokens", False) else reader.answer(batch)
    with torch.no_grad():
        asked, usual = (reader.look(pages, followed).attention.double().cpu().numpy() for pages in (batch, generic))
    for grid, other_grid, attention, other in zip(batch.grids, generic.grids, asked, usual, strict=True):
        other = other_grid.page(other)
        other = other if other_grid == grid else grid.resample(other)  # a question's header moves the patches
        yield grid.page(attention) / np.maximum(other, 1e-12)


def occlusion(batch: Batch, reader: Any, losses: Callable[..., torch.Tensor] = answer_losses) -> Iterator[np.ndarray]:
    """How much less likely the model's answer is with each block hidden (Zeiler and Fergus 2014), through Captum."""
    for index, (grid, answer) in enumerate(zip(batch.grids, reader.answer(batch), strict=True)):
        block = tuple(math.ceil(side / BLOCKS) for side in grid.page_shape)
        whole = torch.ones(1, *grid.page_shape, device=reader.device)
        hiding = Occlusion(partial(losses, reader, batch, index, answer))
        yield -hiding.attribute(whole, block, block, perturbations_per_eval=BLOCKS**2)[0].cpu().numpy()


def prior_said(batch: Batch, reader: Any, teacher: Callable[[], Prior]) -> Iterator[np.ndarray]:
    """The teacher's map of the question and of the model's own answer. It needs no training and no gold answer."""
    for example, grid, answer in zip(batch.examples, batch.grids, reader.answer(batch), strict=True):
        asked, *said = teacher()(example, [example.question, answer] if answer.strip() else [example.question])
        yield PriorMaps(asked, said[0] if said else np.zeros_like(asked)).on(grid)


def rival_functions(
    settings: PriorSettings, losses: Callable[..., torch.Tensor] = answer_losses
) -> dict[str, Callable]:
    return {
        "attention-row": attention_row,
        "answer-lookup": answer_lookup,
        "relative-attention": relative_attention,
        "occlusion": partial(occlusion, losses=losses),
        "prior-said": partial(prior_said, teacher=cache(lambda: load_prior(settings))),
        "context-cite": partial(context_cite, losses=losses),
    }
