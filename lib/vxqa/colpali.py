"""The paper's prior: token-by-patch similarity in a ColPali-family retriever, through colpali-engine."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from colpali_engine.interpretability import get_similarity_maps_from_embeddings
from einops import rearrange
from jaxtyping import Float
from PIL import Image
from torch import Tensor
from vxqa.example import Example
from vxqa.postprocess import unit_scaled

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


def prompts_of(
    name: str, config: dict[str, Any], processor: Any, query_prefix: str | None = None, two_way: bool = False
) -> dict[str, str]:
    """What the checkpoint was trained with. Today's colpali-engine no longer frames a query as its models saw it.

    ColPali up to v1.2 follows colpali-engine 0.3.0, v1.3 follows 0.3.4, and ColSmol follows 0.3.6. The first were
    trained under transformers 4.44, which read a query causally. With `two_way` it is read as later versions read it.
    """
    if "page_canvas" in config:  # a small one, which knows no prompt and has no attention
        return {}
    # The processor puts a <bos> after the image itself, and colpali-engine's own page prompt would add a second.
    is_smol, page = config["model_type"] == "idefics3", "<image>Describe the image."
    if is_smol:
        content = [{"type": "text", "text": "Describe the image."}, {"type": "image"}]
        page = processor.apply_chat_template([{"role": "user", "content": content}]).strip()
    is_early = not is_smol and "v1.3" not in name
    trained_with = "Question: " if is_early else "Query: "
    before = trained_with if query_prefix is None else query_prefix
    after = processor.query_augmentation_token * 10 + "\n"
    attention = "causal" if is_early and not two_way else "the model's"
    return {"page": page, "before": before, "after": after, "attention": attention}


@dataclass(frozen=True)
class ColPaliPrior:
    model: Any
    processor: Any
    lay_out: Any  # `whole_page_maps` or `tiled_maps`
    prompts: dict[str, str] = field(
        default_factory=dict
    )  # for the `page`, `before` and `after` a text, and its `attention`

    @torch.no_grad()
    def embed_page(self, page: Image.Image) -> tuple[Any, Tensor]:
        """The processor's inputs, and an embedding for each of their tokens."""
        self.processor.visual_prompt_prefix = self.prompts.get("page", self.processor.visual_prompt_prefix)
        inputs = self.processor.process_images([on_canvas(page, self.canvas_for(page))]).to(self.model.device)
        inputs.pop("labels", None)
        return inputs, self.model(**inputs).float()

    def canvas_for(self, page: Image.Image) -> Sequence[int]:
        return getattr(self.model.config, "page_canvas", page.size)

    def embed_query(self, query: Any) -> Tensor:
        if self.prompts.get("attention") != "causal":
            return self.model(**query)
        ids = query["input_ids"]
        mask = ids.new_full((1, 1, ids.shape[1], ids.shape[1]), -math.inf, dtype=self.model.dtype).triu(1)
        states = self.model.model(input_ids=ids, attention_mask=mask, output_hidden_states=True).hidden_states[-1]
        return torch.nn.functional.normalize(self.model.custom_text_proj(states), dim=-1)

    @torch.no_grad()
    def embed_text(self, text: str) -> tuple[dict[int, str], Tensor]:
        """The text's own tokens by their places, and embeddings of the whole query, with its prompt and markers."""
        tokenizer, before, after = self.processor.tokenizer, self.prompts.get("before", ""), self.prompts.get("after")
        query = self.processor.process_queries([before + text.replace("<", "< ")], suffix=after).to(self.model.device)
        ids, special = query["input_ids"][0].tolist(), set(tokenizer.all_special_ids)
        plain = [i for i, token in enumerate(ids) if token not in special]
        first, last = (
            sum(token not in special for token in tokenizer.encode(part)) for part in (before.rstrip(), after or "")
        )
        return {i: tokenizer.decode(ids[i]) for i in plain[first : len(plain) - last]}, self.embed_query(query).float()

    def query_maps(self, page: Image.Image, texts: Sequence[str]) -> list[tuple[dict[int, str], np.ndarray]]:
        """For each text, its own tokens, and a map for each token of its query. The page is embedded once."""
        (inputs, embedded), (width, height), results = self.embed_page(page), self.canvas_for(page), []
        for tokens, embeddings in map(self.embed_text, texts):
            maps = self.lay_out(self.processor, inputs, embedded, embeddings)
            rows, cols = round(maps.shape[1] * page.height / height), round(maps.shape[2] * page.width / width)
            results.append((tokens, maps[:, :rows, :cols].cpu().numpy()))
        return results

    def token_maps(self, page: Image.Image, texts: Sequence[str]) -> list[tuple[list[str], np.ndarray]]:
        return [(list(own.values()), maps[list(own)]) for own, maps in self.query_maps(page, texts)]

    def fits(self, pages: Sequence[Tensor], question: str) -> np.ndarray:
        """Late interaction: for each embedded page, the sum of each token's best match."""
        own, embeddings = self.embed_text(question)
        asked = embeddings[0, list(own)].cpu()
        return np.array([float((page[0].float() @ asked.T).amax(0).sum()) for page in pages])

    def own_and_all(self, page: Example, texts: Sequence[str]) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The mean over each text's own tokens, and over all of its query's. Stretched to [0, 1], a sum is the same."""
        found = self.query_maps(page.load_page(), texts)
        own = [unit_scaled(maps[list(places)].sum(0)) for places, maps in found]
        return own, [unit_scaled(maps.sum(0)) for _, maps in found]

    def __call__(self, page: Example, texts: Sequence[str]) -> list[np.ndarray]:
        return self.own_and_all(page, texts)[0]
