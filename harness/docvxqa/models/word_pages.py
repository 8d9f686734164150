"""A page's words as tokens, and how they lie on its patches."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from docvxqa.data.lines import Line, in_lines, words_in
from docvxqa.models.t5 import Tokens
from jaxtyping import Float, Int
from torch import Tensor
from vxqa.example import Word
from vxqa.grid import Box, Grid, overlaps

MOST_TOKENS = 1200  # of a page
NEIGHBOUR = 0.7  # of a line's fit to the question, that the next line inherits
GAP, LINE_END = "|", "•"  # they tell where a value ends, and belong to the word before them
SHARPNESS = 3  # a word counts as its kept share to this power, since attention finds a word that is merely faint


@dataclass(frozen=True)
class WordPage:
    words: list[Word]  # those that are read, in reading order
    ids: Int[Tensor, " tokens"]
    owners: Int[Tensor, " tokens"]  # each token's word
    on_page: int  # how many words there are to read

    @property
    def is_cut(self) -> bool:
        return len(self.words) < self.on_page

    def asking(self, question: Sequence[int], kept: Float[Tensor, " words"]) -> Tokens:
        """Soft and hard masks take this one path. A word at 0 gets no attention, so it is left out."""
        weights = torch.cat([kept[self.owners.to(kept.device)], kept.new_ones(len(question))])
        (places,) = weights.nonzero(as_tuple=True)
        ids = torch.cat([self.ids, self.ids.new_tensor(question)]).to(kept.device)
        return Tokens(ids[places], places, SHARPNESS * weights[places].clamp_min(1e-20).log()).padded()

    def shares(self, grid: Grid, slots: int) -> Float[Tensor, "slots words"]:
        return sparse_shares(self.words, grid, slots)


def sparse_shares(words: Sequence[Word], grid: Grid, slots: int) -> Float[Tensor, "slots words"]:
    x0, y0, x1, y1 = np.array([word.box for word in words]).reshape(-1, 4).T
    down, across = overlaps(grid.y_edges, y0, y1).round(6), overlaps(grid.x_edges, x0, x1).round(6)
    rows, cols, numbers = np.nonzero((down > 0)[:, None] & (across > 0))
    areas = down[rows, numbers] * across[cols, numbers]
    places = torch.from_numpy(np.stack([rows * grid.cols + cols, numbers]))
    shares = torch.from_numpy(areas / np.bincount(numbers, areas)[numbers]).float()
    with torch.sparse.check_sparse_tensor_invariants():
        return torch.sparse_coo_tensor(places, shares, (slots, len(words))).coalesce()


def word_shares(words: Iterable[tuple[str, Sequence[float]]], grid: Grid) -> Float[Tensor, "patches words"]:
    """How much of each word's box lies on each patch. `mask @ shares` is how much of each word a mask keeps."""
    placed = [Word(text, (x0, y0, x1, y1)) for text, (x0, y0, x1, y1) in words]
    return sparse_shares(placed, grid, grid.rows * grid.cols).to_dense()


def has_area(box: Box) -> bool:
    """On the page. A word that no patch holds could not be masked."""
    return min(box[2], 1) - max(box[0], 0) > 1e-5 and min(box[3], 1) - max(box[1], 0) > 1e-5


def terms_of(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def lines_to_read(lines: Sequence[Line], lengths: Sequence[int], question: str) -> list[int]:
    """Of a page that is too long: the lines nearest to those that share the question's rarer words."""
    asked = sorted(terms_of(question))
    by_line = [terms_of(" ".join(word.text for word in words_in([line]))) for line in lines]
    shared = np.array([[term in terms for term in asked] for terms in by_line], float)
    fits = shared @ np.log((len(lines) + 1) / (shared.sum(0) + 0.5))
    distances = np.abs(np.subtract.outer(range(len(lines)), range(len(lines))))
    order = np.argsort(-(fits * NEIGHBOUR**distances).max(1), kind="stable")
    fitting = np.cumsum(np.take(lengths, order)) <= MOST_TOKENS
    return sorted(order[: max(fitting.sum(), 1)])


def word_page(words: Sequence[Word], tokenizer: Any, question: str = "") -> WordPage:
    lines = in_lines(word for word in words if has_area(word.box))
    texts = []
    for line in lines:
        for phrase in line:
            texts += [word.text for word in phrase]
            texts[-1] += f" {LINE_END if phrase is line[-1] else GAP}"
    tokens = tokenizer(texts, add_special_tokens=False, split_special_tokens=True)["input_ids"] if texts else []
    lengths = np.array([len(ids) for ids in tokens], int)
    read = np.arange(len(tokens))
    if lengths.sum() > MOST_TOKENS:
        line_of = np.repeat(range(len(lines)), [len(words_in([line])) for line in lines])
        read = read[np.isin(line_of, lines_to_read(lines, np.bincount(line_of, lengths).tolist(), question))]
        read = read[lengths[read].cumsum() <= MOST_TOKENS]  # one line may be too long by itself
    ordered = words_in(lines)
    ids = torch.tensor([token for place in read for token in tokens[place]], dtype=torch.long)
    owners = torch.arange(len(read)).repeat_interleave(torch.from_numpy(lengths[read]))
    return WordPage([ordered[place] for place in read], ids, owners, len(ordered))


def question_ids(question: str, tokenizer: Any) -> list[int]:
    return tokenizer(f"Question: {question}", split_special_tokens=True)["input_ids"]
