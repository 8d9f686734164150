"""A stand-in for ColPali that runs on a laptop: a page's words, matched to a text by sentence embeddings."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from docvxqa.data.lines import in_lines
from docvxqa.data.words import words_of
from docvxqa.store.processes import chunks
from vxqa.example import Example, Word
from vxqa.grid import Grid

PHRASE_WORDS = 3
AMOUNT = re.compile(r"\W*(?:rp\W*)?\d[\d.,]*\W*(?:[a-z]{3})?", re.IGNORECASE)


def phrases(words: Sequence[Word]) -> list[Sequence[Word]]:
    """Every word, and every run of up to three words that no wide gap parts."""
    runs = [phrase for line in in_lines(words) for phrase in line]
    spans = [(run, start, end) for run in runs for start in range(len(run)) for end in range(start + 1, len(run) + 1)]
    return [run[start:end] for run, start, end in spans if end - start <= PHRASE_WORDS]


def text_of(words: Iterable[Word]) -> str:
    return " ".join(word.text for word in words)


def amount_in(text: str) -> str:
    """Its digits, if the text is one amount and nothing else."""
    return re.sub(r"\D", "", text) if AMOUNT.fullmatch(text) else ""


@dataclass(frozen=True)
class OcrPrior:
    model: Any
    tokenizer: Any
    grid: Grid
    exact_amounts: bool = False

    @torch.no_grad()
    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Mean-pooled and of unit length, as sentence-transformers defines it."""
        vectors, order = [], np.argsort([len(text) for text in texts], kind="stable")  # like lengths need less padding
        for part in chunks([texts[i] for i in order], 128):
            tokens = self.tokenizer(part, padding=True, truncation=True, return_tensors="pt").to(self.model.device)
            states = self.model(**tokens).last_hidden_state * tokens.attention_mask[..., None]
            vectors.append(torch.nn.functional.normalize(states.sum(1), dim=-1).cpu().numpy())
        return np.concatenate(vectors)[np.argsort(order)]

    def by_meaning(self, texts: Sequence[str], found: Sequence[Sequence[Word]]) -> np.ndarray:
        """Unrelated phrases are somewhat similar to anything, so only what stands above the median counts."""
        similarities = self.embed(texts) @ self.embed(list(map(text_of, found))).T
        return (similarities - np.median(similarities, axis=1, keepdims=True)).clip(min=0)

    def with_exact_amounts(self, texts: Sequence[str], found: Sequence[Sequence[Word]]) -> np.ndarray:
        """To a sentence model all amounts are alike. So an amount matches only itself, and words match only words."""
        amounts = np.array([amount_in(text_of(phrase)) for phrase in found])
        is_prose = [not any(amount_in(word.text) for word in phrase) for phrase in found]
        fits = self.by_meaning(texts, found) * is_prose
        return np.array([amounts == own if (own := amount_in(t)) else row for t, row in zip(texts, fits, strict=True)])

    def __call__(self, page: Example, texts: Sequence[str]) -> list[np.ndarray]:
        found = phrases(words_of(page))
        if not found:
            return [np.zeros(self.grid.page_shape) for _ in texts]
        touched = np.stack([self.grid.coverage(word.box for word in phrase) > 0 for phrase in found])
        fits = self.with_exact_amounts(texts, found) if self.exact_amounts else self.by_meaning(texts, found)
        return [(touched * scores[:, None, None]).max(0) / (scores.max() or 1) for scores in fits]
