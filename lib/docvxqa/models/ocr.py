"""A stand-in for ColPali that runs on a laptop: OCR words, matched to a text by sentence embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pytesseract
import torch
from docvxqa.core.grid import Box, Grid
from PIL import Image

GRID = Grid(16, 16)
OCR_SIDE = 2000  # pixels along the page; tesseract misses small type and is slow on large scans
PHRASE_WORDS = 3


def phrases(page: Image.Image) -> list[tuple[str, list[Box]]]:
    """Every word, and every run of three words within a line."""
    width, height = (max(1, round(side * OCR_SIDE / max(page.size))) for side in page.size)
    table = pytesseract.image_to_data(page.convert("L").resize((width, height)), output_type=pytesseract.Output.DICT)
    words = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    found = []
    for _, group in groupby(words, lambda word: (word["block_num"], word["par_num"], word["line_num"])):
        line = [word for word in group if str(word["text"]).strip()]
        runs = [[word] for word in line] + [line[i : i + PHRASE_WORDS] for i in range(len(line) - 1)]
        for run in runs:
            edges = [(w["left"], w["top"], w["left"] + w["width"], w["top"] + w["height"]) for w in run]
            boxes = [(x0 / width, y0 / height, x1 / width, y1 / height) for x0, y0, x1, y1 in edges]
            found.append((" ".join(str(word["text"]) for word in run), boxes))
    return found


@dataclass(frozen=True)
class OcrPrior:
    model: Any
    tokenizer: Any

    @torch.no_grad()
    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Mean-pooled and of unit length, as sentence-transformers defines it."""
        tokens = self.tokenizer(list(texts), padding=True, truncation=True, return_tensors="pt").to(self.model.device)
        states = self.model(**tokens).last_hidden_state * tokens.attention_mask[..., None]
        return torch.nn.functional.normalize(states.sum(1), dim=-1).cpu().numpy()

    def __call__(self, page: Image.Image, texts: Sequence[str]) -> list[np.ndarray]:
        found = phrases(page)
        if not found:
            return [np.zeros(GRID.page_shape) for _ in texts]
        touched = np.stack([GRID.coverage(boxes) > 0 for _, boxes in found])
        similarities = self.embed(texts) @ self.embed([text for text, _ in found]).T
        # Unrelated phrases are somewhat similar to anything, so only what stands above the median counts.
        excess = (similarities - np.median(similarities, axis=1, keepdims=True)).clip(min=0)
        return [(touched * scores[:, None, None]).max(0) / (scores.max() or 1) for scores in excess]
