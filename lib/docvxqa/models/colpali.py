"""The paper's prior: token-by-patch similarity in a ColPali-family retriever, through colpali-engine."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from colpali_engine.interpretability import get_similarity_maps_from_embeddings
from docvxqa.method.postprocess import unit_scaled
from einops import rearrange
from jaxtyping import Float
from PIL import Image
from torch import Tensor

TokenMaps = Float[Tensor, "tokens rows cols"]


def whole_page_maps(processor: Any, inputs: Any, page: Tensor, text: Tensor) -> TokenMaps:
    """ColPali sees the page as one picture. colpali-engine's maps are (token, x, y)."""
    mask = processor.get_image_mask(inputs)
    height, width = inputs["pixel_values"].shape[-2:]
    patch = math.isqrt(height * width // processor.image_seq_length)
    across_and_down = processor.get_n_patches((width, height), patch)
    return rearrange(
        get_similarity_maps_from_embeddings(page, text, across_and_down, mask)[0], "token x y -> token y x"
    )


def tiled_maps(processor: Any, inputs: Any, page: Tensor, text: Tensor) -> TokenMaps:
    """ColSmol sees tiles and then a thumbnail. The prompt's last tile marker tells how many tiles there are."""
    markers = re.findall(r"<row_(\d+)_col_(\d+)>", processor.tokenizer.decode(inputs["input_ids"][0]))
    down, across = map(int, markers[-1]) if markers else (1, 1)
    side = math.isqrt(processor.image_seq_len)
    mask = processor.get_local_image_mask(inputs)
    maps = processor.get_similarity_maps_from_embeddings(page, text, (across * side, down * side), mask)
    return rearrange(maps[0], "token x y -> token y x")


def on_canvas(page: Image.Image, size: Sequence[int]) -> Image.Image:
    """The small ColPali cannot read stretched glyphs, so its pages are pasted, unscaled, on one size of paper."""
    canvas = Image.new("RGB", (size[0], size[1]), "white")
    canvas.paste(page)
    return canvas


@dataclass(frozen=True)
class ColPaliPrior:
    model: Any
    processor: Any
    lay_out: Any  # `whole_page_maps` or `tiled_maps`

    @torch.no_grad()
    def token_maps(self, page: Image.Image, texts: Sequence[str]) -> list[tuple[list[str], np.ndarray]]:
        """For each text, its tokens and a map for each. The page is embedded once."""
        canvas = on_canvas(page, getattr(self.model.config, "page_canvas", page.size))
        inputs = self.processor.process_images([canvas]).to(self.model.device)
        inputs.pop("labels", None)
        page_embeddings, results = self.model(**inputs).float(), []
        tokenizer = self.processor.tokenizer
        for text in texts:
            query = self.processor.process_queries([text.replace("<", "< ")]).to(self.model.device)
            ids = query["input_ids"][0].tolist()
            # The markers and padding that the processor adds are no part of the question.
            own = [i for i, token in enumerate(ids) if token not in tokenizer.all_special_ids]
            maps = self.lay_out(self.processor, inputs, page_embeddings, self.model(**query).float()[:, own])
            _, height, width = maps.shape
            rows, cols = round(height * page.height / canvas.height), round(width * page.width / canvas.width)
            results.append(([tokenizer.decode(ids[i]) for i in own], maps[:, :rows, :cols].cpu().numpy()))
        return results

    def __call__(self, page: Image.Image, texts: Sequence[str]) -> list[np.ndarray]:
        """The mean over tokens, stretched to [0, 1]. Stretching makes the sum the same as the mean."""
        return [unit_scaled(maps.sum(0)) for _, maps in self.token_maps(page, texts)]
