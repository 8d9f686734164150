"""Teaches a small ColPali to find words and amounts on generated receipts.

It is told which tokens stand in each patch, much as the real one's backbone learned to read, and which words are names
of the same total, as a language model knows. It sees no question.
"""

import math
import re
import string
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from random import Random

import numpy as np
import torch
from colpali_engine.models import ColPali, ColPaliProcessor
from docvxqa.commands.pretrain.practice import practice_example
from docvxqa.data.glyphs import PATCH_HEIGHT, typeset
from docvxqa.data.receipt_questions import PRICES, TOTALS
from docvxqa.data.shop import NAMES
from docvxqa.data.typeset import COLUMNS, LETTERS, MOST_ROWS
from docvxqa.models.small import RECEIPT_PATCH_WIDTH
from PIL import Image
from rapidfuzz.distance import Levenshtein
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers
from torch.nn.functional import leaky_relu
from transformers import PaliGemmaConfig, PreTrainedTokenizerFast, SiglipImageProcessor
from vxqa.colpali import ColPaliPrior, whole_page_maps

WIDTH, SIDE = 192, 32  # of the states, and of the square to which each patch is scaled
PATCHES = MOST_ROWS * COLUMNS  # a square number, which PaliGemma needs
STRAY_WEIGHT = 200.0
COMMON, COMMON_WEIGHT = "0.,", 0.1  # nearly every amount has these, so they tell little of which is meant
MEANINGS = dict(
    zip(TOTALS, ("total", "subtotal sub", "tax", "service", "discount", "cash", "change", "card"), strict=True)
)
PLACES = "₁₂₃₄₅₆₇"  # stand before a patch's second to eighth letter


def with_places(word: str) -> str:
    return word[0] + "".join(place + letter for place, letter in zip(PLACES, word[1:], strict=False))


def letter_tokenizer() -> PreTrainedTokenizerFast:
    """A word of the questions' own is one token. Any other has one for each letter and its place in a patch."""
    sentences = " ".join([*sum(TOTALS.values(), ()), *PRICES]).lower()
    words = sorted(map(with_places, set(re.findall("[a-z]{2,}", sentences))))
    letters = [place + letter for place in ["", *PLACES] for letter in string.ascii_lowercase + string.digits + ".,-"]
    tokens = ["<pad>", "<eos>", "<bos>", "<unk>", *words, *letters]
    tokenizer = Tokenizer(models.WordLevel({token: i for i, token in enumerate(tokens)}, unk_token="<unk>"))
    # From the right, so that no mark is counted as a letter. After a patch's last letter, a new word starts.
    marks = [(rf"(?<=^\S{{{n}}}|\s\S{{{n}}})(?=\S)", mark) for n, mark in reversed(list(enumerate(PLACES + " ", 1)))]
    steps = [normalizers.Replace(Regex(pattern), text) for pattern, text in [(r"[?:](?!\S)", ""), *marks]]
    tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), *steps])
    pieces = Regex(rf"(?<!\S)(?:{'|'.join(words)})(?!\S)|[{PLACES}]?\S")
    tokenizer.pre_tokenizer = pre_tokenizers.Split(pieces, "removed", invert=True)
    tokenizer.decoder = decoders.Replace(Regex(f"[{PLACES}]"), "")
    specials = {f"{name}_token": f"<{name}>" for name in ("pad", "eos", "bos", "unk")}
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **specials)


def new_colpali() -> ColPaliPrior:
    size = {"height": MOST_ROWS * SIDE, "width": COLUMNS * SIDE}
    images = SiglipImageProcessor(size=size, image_mean=[1.0] * 3)  # white is zero
    images.image_seq_length = PATCHES
    processor = ColPaliProcessor(image_processor=images, tokenizer=letter_tokenizer())
    shared = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 2}
    vision = {"image_size": math.isqrt(PATCHES) * SIDE, "patch_size": SIDE, "vision_use_head": False}
    vocabulary = processor.image_token_id + 1  # PaliGemma's location tokens come after it, and are never used
    config = PaliGemmaConfig(
        vision_config={**shared, **vision},
        text_config={**shared, "num_key_value_heads": 1, "head_dim": 8, "vocab_size": vocabulary},
        image_token_index=processor.image_token_id,
        vocab_size=vocabulary,
        projection_dim=WIDTH,
        hidden_size=WIDTH,
        page_canvas=(COLUMNS * RECEIPT_PATCH_WIDTH, MOST_ROWS * PATCH_HEIGHT),
    )
    model = ColPali(config)
    for name, weight in model.named_parameters():
        # With attention, so small a model stores the whole page in its blank patches and points nowhere.
        if "self_attn" in name or "position_embedding" in name:
            weight.requires_grad_(False).zero_()
    torch.nn.init.normal_(model.custom_text_proj.bias, std=0.01)  # or padding would be scaled to length 1 from 0
    return ColPaliPrior(model, processor, whole_page_maps)


def practice_patches(rng: Random) -> Iterator[str]:
    """The text of each inked patch of endless receipts, and of a few blank ones."""
    while True:
        text = "".join(practice_example(rng).load_page.typeset.lines())  # type: ignore[attr-defined]
        patches = [text[start : start + LETTERS] for start in range(0, len(text), LETTERS)]
        yield from (patch for patch in patches if patch.strip() or rng.random() < 0.1)


@lru_cache(maxsize=100_000)
def meaning_of(word: str) -> str:
    """The questions' words for each total in whose names this word stands, with at most one misprinted letter."""
    if word in ("total", "sub"):  # which stand in other totals' names too
        return ""
    slips = 1 if len(word) > 3 else 0
    names = {kind: re.split("[| ]", text) for kind, text in NAMES.items()}
    kinds = [kind for kind in names if any(Levenshtein.distance(word, name[:LETTERS]) <= slips for name in names[kind])]
    return " ".join(MEANINGS[kind] for kind in kinds)


def likeness_of(patch: str, tokenizer: PreTrainedTokenizerFast) -> np.ndarray:
    """How like each token a patch should be. It has length 1, as an embedding has."""
    wanted = np.zeros(tokenizer.vocab_size, np.float32)
    tokens = tokenizer.tokenize(patch)
    wanted[tokenizer.convert_tokens_to_ids(tokens)] = [COMMON_WEIGHT if t[-1] in COMMON else 1 for t in tokens]
    meant = tokenizer.encode(meaning_of(patch.strip(" :").lower()), add_special_tokens=False)
    wanted[meant] = max(1.5 * np.linalg.norm(wanted), 1) if len(tokens) > 1 else 1
    return wanted / (np.linalg.norm(wanted) or 1)


def practice_page(patches: Iterator[str], tokenizer: PreTrainedTokenizerFast) -> tuple[Image.Image, np.ndarray]:
    """A full page, and how like each token each of its patches should be."""
    texts = list(islice(patches, PATCHES))
    likeness = np.stack([likeness_of(text, tokenizer) for text in texts])
    lines = ["".join(texts[start : start + COLUMNS]) for start in range(0, PATCHES, COLUMNS)]
    return Image.fromarray(typeset(lines)).convert("RGB"), likeness


def pretrain_colpali(prior: ColPaliPrior, steps: int) -> Iterator[dict[str, float]]:
    """Train in place, yielding each step's losses. Every token that a patch does not hold is a negative for it."""
    model, processor, patches = prior.model, prior.processor, practice_patches(Random("pretraining"))
    vocabulary = torch.arange(processor.tokenizer.vocab_size)[None]
    optimiser = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 2e-3 * np.interp(step / steps, [0, 0.03, 0.6, 1], [0.05, 1, 1, 0.02])
        pages, likenesses = zip(*(practice_page(patches, processor.tokenizer) for _ in range(3)), strict=True)
        inputs, wanted = processor.process_images(list(pages)), torch.from_numpy(np.stack(likenesses))
        inputs.pop("labels", None)
        tokens = model(input_ids=vocabulary, attention_mask=torch.ones_like(vocabulary))[0]
        similarities = model(**inputs)[:, :PATCHES] @ tokens.T
        missed = (wanted - similarities)[wanted > 0].square().mean()
        # Below zero counts more: one deep trough would lift the whole background of a map stretched to [0, 1].
        stray = (leaky_relu(-similarities, 0.5) * (wanted == 0)).square().mean()
        optimiser.zero_grad()
        (missed + STRAY_WEIGHT * stray).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        yield {"step": step, "missed": missed.item(), "stray": stray.item()}
