"""Teaches a small ColPali to find words and values on the generated pages.

It is told which words stand in each patch, much as the real one's backbone learned to read. It sees no question.
"""

import math
import string
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import torch
from colpali_engine.models import ColPali, ColPaliProcessor
from docvxqa.data.generated import GeneratedPage
from docvxqa.data.glyphs import CHARS_PER_PATCH, PATCH_HEIGHT, PATCH_WIDTH
from docvxqa.data.sheets import COLUMNS, ITEMS, KEYS, KINDS, SHAPES, SYMBOLS, WORDINGS, random_sheet, random_value
from PIL import Image
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers
from torch.nn.functional import leaky_relu
from transformers import PaliGemmaConfig, PreTrainedTokenizerFast, SiglipImageProcessor
from vxqa.colpali import ColPaliPrior, on_canvas, whole_page_maps

WIDTH, STRAY_WEIGHT = 128, 300.0
LOOKS = sorted({*KEYS.values(), *COLUMNS.values()})
SIDE = max(max(shape) for shape in SHAPES)  # patches along the canvas
CANVAS = (SIDE * PATCH_WIDTH, SIDE * PATCH_HEIGHT)
PIECES = pre_tokenizers.Split(Regex(r"[a-z]{2,}|[^\s?,.][^\s?,]?|(?<=\d)\.\d"), "removed", invert=True)


def word_tokenizer() -> PreTrainedTokenizerFast:
    """Whole words, and values in pieces of two characters."""
    sentences = [*KEYS, *COLUMNS, *ITEMS, *WORDINGS["forms"], *WORDINGS["invoices"], "describe the image"]
    words = {word for text in sentences for word in text.lower().translate(str.maketrans("{}?.,", "     ")).split()}
    pairs = [*product(string.digits + "$" + SYMBOLS["A"].lower(), string.digits), *product(string.digits, "/.")]
    pairs += product(SYMBOLS["A"].lower(), "-")
    tokens = ["<pad>", "<eos>", "<bos>", "<unk>", *sorted(words), *string.digits, *map("".join, pairs)]
    tokenizer = Tokenizer(models.WordLevel({token: i for i, token in enumerate(tokens)}, unk_token="<unk>"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), PIECES
    specials = {f"{name}_token": f"<{name}>" for name in ("pad", "eos", "bos", "unk")}
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **specials)


def new_colpali() -> ColPaliPrior:
    side = SIDE * PATCH_HEIGHT
    images = SiglipImageProcessor(size={"height": side, "width": side}, image_mean=[1.0] * 3)  # white is zero
    images.image_seq_length = SIDE**2
    processor = ColPaliProcessor(image_processor=images, tokenizer=word_tokenizer())
    shared = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 2}
    vocabulary = processor.image_token_id + 1  # PaliGemma's location tokens come after it, and are never used
    config = PaliGemmaConfig(
        vision_config={**shared, "image_size": side, "patch_size": PATCH_HEIGHT, "vision_use_head": False},
        text_config={**shared, "num_key_value_heads": 1, "head_dim": WIDTH // 2, "vocab_size": vocabulary},
        image_token_index=processor.image_token_id,
        vocab_size=vocabulary,
        projection_dim=WIDTH,
        hidden_size=WIDTH,
        page_canvas=CANVAS,
    )
    model = ColPali(config)
    for name, weight in model.named_parameters():
        # With attention, so small a model stores the whole page in its blank patches and points nowhere.
        if "self_attn" in name or "position_embedding" in name:
            weight.requires_grad_(False).zero_()
    torch.nn.init.normal_(model.custom_text_proj.bias, std=0.01)  # or padding would be scaled to length 1 from 0
    return ColPaliPrior(model, processor, whole_page_maps)


def practice_page(tokenizer: PreTrainedTokenizerFast, rng: np.random.Generator) -> tuple[Image.Image, np.ndarray]:
    """A page, and how like each token each of its patches should be.

    Values are drawn apart from their labels, so that a value's look is no clue to a label.
    """
    sheet = random_sheet(KINDS[rng.integers(len(KINDS))], rng)
    values = tuple(tuple(random_value(LOOKS[rng.integers(len(LOOKS))], rng) for _ in row) for row in sheet.values)
    sheet, fade = replace(sheet, values=values), rng.uniform(0, 0.9) * (rng.random() < 0.15)
    likeness = np.zeros((SIDE, SIDE, tokenizer.vocab_size), np.float32)
    for row, col, text in {span for entry in sheet.entries for span in sheet.spans(*entry)}:
        word = text.rstrip(":")
        tokens = tokenizer.encode(word, add_special_tokens=False)
        # A patch holds two pieces of a value, and a unit vector can be no more like both than this.
        likeness[row, col : col + math.ceil(len(word) / CHARS_PER_PATCH), tokens] = len(tokens) ** -0.5
    page = GeneratedPage(sheet, (0, 0), fade, int(rng.integers(2**32, 2**62)))()
    return on_canvas(page, CANVAS), likeness.reshape(SIDE**2, -1)


def pretrain_colpali(prior: ColPaliPrior, steps: int, rng: np.random.Generator) -> Iterator[dict[str, float]]:
    """Train in place, yielding each step's losses. Every token that a patch does not hold is a negative for it."""
    model, processor = prior.model, prior.processor
    vocabulary = torch.arange(processor.tokenizer.vocab_size)[None]
    optimiser = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 2e-3 * np.interp(step / steps, [0, 0.03, 0.6, 1], [0.05, 1, 1, 0.02])
        pages, likenesses = zip(*(practice_page(processor.tokenizer, rng) for _ in range(8)), strict=True)
        inputs, wanted = processor.process_images(list(pages)), torch.from_numpy(np.stack(likenesses))
        inputs.pop("labels", None)
        tokens = model(input_ids=vocabulary, attention_mask=torch.ones_like(vocabulary))[0]
        similarities = model(**inputs)[:, : SIDE**2] @ tokens.T
        missed = (wanted - similarities)[wanted > 0].square().mean()
        # Below zero counts more: one deep trough would lift the whole background of a map stretched to [0, 1].
        stray = (leaky_relu(-similarities, 0.5) * (wanted == 0)).square().mean()
        optimiser.zero_grad()
        (missed + STRAY_WEIGHT * stray).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        yield {"step": step, "missed": missed.item(), "stray": stray.item()}
