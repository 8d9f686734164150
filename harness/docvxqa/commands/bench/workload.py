"""Pix2Struct with random weights, and a page for it. Random weights cost what trained ones do."""

from pathlib import Path
from typing import Any

import torch
from docvxqa.commands.pretrain.reader import character_tokenizer
from docvxqa.commands.samples import FONTS, invoice
from docvxqa.core.settings import ReaderSettings
from transformers import Pix2StructConfig, Pix2StructForConditionalGeneration
from vxqa.example import Example

EXAMPLE = Example("bench", "0", "0", "0", "What is the tax?", ("$93.0",), invoice)  # six tokens, with the last
FONT = FONTS / "DejaVuSans.ttf"


def save_random_pix2struct(
    folder: Path, vision: dict[str, Any] | None = None, text: dict[str, Any] | None = None
) -> None:
    """By default of the paper's size, which is the library's default."""
    torch.manual_seed(0)
    model = Pix2StructForConditionalGeneration(Pix2StructConfig(vision_config=vision, text_config=text))
    for name, weight in model.encoder.named_parameters():
        if weight.ndim == 2:  # the library starts the encoder at nearly zero, which would hide any mismatch
            torch.nn.init.normal_(weight, std=weight.shape[1] ** -0.5 / (8 if "query" in name else 1))
    model.save_pretrained(folder)
    tokenizer = character_tokenizer()
    tokenizer.add_tokens([f"[{number}]" for number in range(len(tokenizer), model.config.text_config.vocab_size)])
    tokenizer.save_pretrained(folder)


def reader_settings(folder: Path, patches: int, tokens: int, **options: Any) -> ReaderSettings:
    return ReaderSettings(model=str(folder), max_patches=patches, max_answer_tokens=tokens, font=str(FONT), **options)
