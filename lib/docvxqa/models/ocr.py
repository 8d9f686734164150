"""A stand-in for ColPali that runs on a laptop: a page's words, matched to a text by sentence embeddings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from docvxqa.core.example import Example, Word
from docvxqa.core.grid import Grid
from docvxqa.data.lines import in_lines
from docvxqa.data.words import words_of
from docvxqa.store.processes import chunks

PHRASE_WORDS = 3


def phrases(words: Sequence[Word]) -> list[Sequence[Word]]:
    """Every word, and every run of up to three words that no wide gap parts."""
    runs = [phrase for line in in_lines(words) for phrase in line]
    spans = [(run, start, end) for run in runs for start in range(len(run)) for end in range(start + 1, len(run) + 1)]
    return [run[start:end] for run, start, end in spans if end - start <= PHRASE_WORDS]


def text_of(words: Iterable[Word]) -> str:
    return " ".join(word.text for word in words)


@dataclass(frozen=True)
class OcrPrior:
    model: Any
    tokenizer: Any
    grid: Grid

    @torch.no_grad()
    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Mean-pooled and of unit length, as sentence-transformers defines it."""
        vectors, order = [], np.argsort([len(text) for text in texts], kind="stable")  # like lengths need less padding
        for part in chunks([texts[i] for i in order], 128):
            tokens = self.tokenizer(part, padding=True, truncation=True, return_tensors="pt").to(self.model.device)
            states = self.model(**tokens).last_hidden_state * tokens.attention_mask[..., None]
            vectors.append(torch.nn.functional.normalize(states.sum(1), dim=-1).cpu().numpy())
        return np.concatenate(vectors)[np.argsort(order)]

    def __call__(self, page: Example, texts: Sequence[str]) -> list[np.ndarray]:
        found = phrases(words_of(page))
        if not found:
            return [np.zeros(self.grid.page_shape) for _ in texts]
        touched = np.stack([self.grid.coverage(word.box for word in phrase) > 0 for phrase in found])
        similarities = self.embed(texts) @ self.embed(list(map(text_of, found))).T
        # Unrelated phrases are somewhat similar to anything, so only what stands above the median counts.
        excess = (similarities - np.median(similarities, axis=1, keepdims=True)).clip(min=0)
        return [(touched * scores[:, None, None]).max(0) / (scores.max() or 1) for scores in excess]
