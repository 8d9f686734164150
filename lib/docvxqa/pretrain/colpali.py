"""Teaches a small ColPali to find words and values on the generated pages, by retrieval alone.

It is told which page a text belongs to, never where on the page it stands.
"""

import string
from collections.abc import Iterator
from itertools import product

import numpy as np
import torch
from colpali_engine.loss import ColbertLoss
from colpali_engine.models import ColPali, ColPaliProcessor
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers
from transformers import PaliGemmaConfig, PreTrainedTokenizerFast, SiglipImageProcessor

from docvxqa.data.generated import GeneratedPage
from docvxqa.data.glyphs import PATCH_HEIGHT, PATCH_WIDTH
from docvxqa.data.sheets import COLUMNS, ITEMS, KEYS, KINDS, SHAPES, SYMBOLS, WORDINGS, Sheet, random_sheet
from docvxqa.priors.colpali import ColPaliPrior, on_canvas, whole_page_maps

WIDTH, STRAY_WEIGHT = 128, 1000.0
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


def practice_texts(sheet: Sheet, rng: np.random.Generator) -> list[str]:
    """Three questions that the sheet answers, and three of its values."""
    entries = [sheet.entries[i] for i in rng.integers(len(sheet.entries), size=3)]
    questions = [sheet.question(i, j, int(rng.integers(len(WORDINGS[sheet.kind])))) for i, j in entries]
    return questions + [sheet.values[label][column] for label, column in entries]


def pretrain_colpali(prior: ColPaliPrior, steps: int, rng: np.random.Generator) -> Iterator[dict[str, float]]:
    """Train in place, yielding each step's loss.

    Pages are sparse, so that a text fits few in its batch, and of one kind, so that a question's wording tells nothing.
    """
    model, processor, retrieval = prior.model, prior.processor, ColbertLoss(temperature=0.05, normalize_scores=False)
    optimiser = torch.optim.AdamW(model.parameters(), 2e-3, betas=(0.9, 0.98), fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 2e-3 * np.interp(step / steps, [0, 0.03, 0.6, 1], [0.05, 1, 1, 0.05])
        sheets = [random_sheet(KINDS[step % len(KINDS)], rng, rng.uniform(0.1, 0.4)) for _ in range(16)]
        fades = rng.uniform(0, 0.8, len(sheets)) * (rng.random(len(sheets)) < 0.15)
        pages = [
            GeneratedPage(sheet, (0, 0), fade, int(rng.integers(2**32, 2**62)))()
            for sheet, fade in zip(sheets, fades, strict=True)
        ]
        inputs = processor.process_images([on_canvas(page, CANVAS) for page in pages])
        inputs.pop("labels", None)
        page_embeddings = model(**inputs)[:, : SIDE**2]
        texts = [text for turn in zip(*(practice_texts(sheet, rng) for sheet in sheets), strict=True) for text in turn]
        queries = processor.process_texts(texts)
        own = ~torch.isin(queries["input_ids"], torch.tensor(processor.tokenizer.all_special_ids))
        tokens = model(**queries)
        token_means = tokens * (own / own.sum(1, keepdim=True))[..., None]
        loss = torch.stack([retrieval(turn, page_embeddings) for turn in token_means.split(len(sheets))]).mean()
        # Retrieval sees only each token's best patch. This keeps the others near zero, and above all not
        # below it: one deep trough would lift the whole background of a map that is stretched to [0, 1].
        similarities = tokens[own] @ page_embeddings.flatten(0, 1).T
        stray = torch.nn.functional.leaky_relu(-similarities, 0.2).square().mean()
        optimiser.zero_grad()
        (loss + STRAY_WEIGHT * stray).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        yield {"step": step, "retrieval": loss.item()}
