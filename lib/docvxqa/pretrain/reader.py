"""Teaches a small Pix2Struct to read the generated pages.

From answers alone it does not learn in minutes. So throw-away heads tell the encoder what each patch says, which
label and column own it, and what is asked; they fade out before the end. Pages fill up as training goes, and many
are partly hidden, because a reader that has never seen a masked page cannot judge one.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors
from torch import Tensor, nn
from transformers import Pix2StructConfig, Pix2StructForConditionalGeneration, PreTrainedTokenizerFast

from docvxqa.data.example import Example
from docvxqa.data.generated import GeneratedPage, ask
from docvxqa.data.glyphs import (
    ALPHABET,
    CHARS_PER_PATCH,
    GLYPH_HEIGHT,
    GLYPH_WIDTH,
    PATCH_HEIGHT,
    PATCH_WIDTH,
    char_codes,
)
from docvxqa.data.sheets import COLUMNS, ITEMS, KEYS, KINDS, SHAPES, WORDINGS, Kind, random_sheet
from docvxqa.readers.base import Batch
from docvxqa.readers.pix2struct import IGNORED, Pix2StructReader, attention_bias
from docvxqa.readers.pix2struct_patches import typeset_patches

WIDTH, HEADS = 96, 4
LABELS, HEADINGS = [*KEYS, *ITEMS], ["", *COLUMNS]
# Per patch: its four characters; the label and column that own it; the label and column asked for.
HINT_SIZES = [len(ALPHABET)] * CHARS_PER_PATCH + [len(LABELS), len(HEADINGS)] * 2


@dataclass(frozen=True)
class Course:
    steps: int
    kinds: tuple[Kind, ...]  # drawn from evenly
    first_fullness: float = 1.0
    first_occlusion: float = 0.5
    shuffled_headings: bool = False
    hint_weight: float = 1.0
    learning_rate: float = 2e-3


# After the first course the reader tells columns apart by how their values look, and confuses Net with Cost.
# The second mixes up the headings, so that it has to read them, and shows it where they are.
# The third has no hints at all.
COURSES = (
    Course(4000, KINDS, first_fullness=0.1, first_occlusion=0.0),
    Course(1500, (*KINDS, "invoices"), first_occlusion=0.2, shuffled_headings=True),
    Course(800, KINDS, hint_weight=0.0, learning_rate=4e-4),
)


def draw_glyphs() -> np.ndarray:
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSansMono.ttf"), 13)
    tiles = [Image.new("L", (GLYPH_WIDTH, GLYPH_HEIGHT), 255) for _ in ALPHABET]
    for tile, char in zip(tiles, ALPHABET, strict=True):
        ImageDraw.Draw(tile).text((0, -1), char, fill=0, font=font)
    return np.stack([np.asarray(tile) for tile in tiles])


def character_tokenizer() -> Any:
    tokens = ["<pad>", "</s>", "<unk>", *ALPHABET]
    tokenizer = Tokenizer(models.WordLevel({token: i for i, token in enumerate(tokens)}, unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex("."), "isolated")
    tokenizer.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    tokenizer.decoder = decoders.Fuse()
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>", eos_token="</s>", unk_token="<unk>")


def new_reader() -> Pix2StructReader:
    tokenizer = character_tokenizer()
    shared = {
        "hidden_size": WIDTH,
        "d_kv": WIDTH // HEADS,
        "d_ff": 2 * WIDTH,
        "dropout_rate": 0.0,
        "dense_act_fn": "gelu",
    }
    vision = {"num_hidden_layers": 3, "num_attention_heads": HEADS, "seq_len": 16}
    config = Pix2StructConfig(
        vision_config={**shared, **vision, "patch_embed_hidden_size": PATCH_HEIGHT * PATCH_WIDTH},
        text_config={**shared, "num_layers": 2, "num_heads": HEADS, "vocab_size": len(tokenizer)},
        typeset=True,  # tells the loader that pages must not be scaled
    )
    model = Pix2StructForConditionalGeneration(config)
    for name, weight in model.named_parameters():
        if "embed" in name and "projection" not in name:
            nn.init.normal_(weight, std=0.7)
        elif weight.ndim == 2:  # Pix2Struct does not scale attention scores, so queries start small
            nn.init.normal_(weight, std=weight.shape[1] ** -0.5 * ((WIDTH // HEADS) ** -0.5 if "query" in name else 1))
    return Pix2StructReader(model, tokenizer, typeset_patches, max((r + 1) * c for r, c in SHAPES), max_answer_tokens=8)


def practice_example(rng: np.random.Generator, course: Course, fullness: float) -> Example:
    sheet = random_sheet(course.kinds[rng.integers(len(course.kinds))], rng, fullness)
    if course.shuffled_headings:
        sheet = replace(sheet, columns=tuple(rng.permutation(sheet.columns).tolist()))
    page = GeneratedPage(sheet, sheet.entries[rng.integers(len(sheet.entries))])
    if rng.random() < 0.15:
        page = replace(page, fade=rng.uniform(0, 0.8), grain_seed=int(rng.integers(2**32, 2**62)))
    question = sheet.question(*page.asked, int(rng.integers(len(WORDINGS[sheet.kind]))))
    return ask(page, question, sheet.kind, "practice", "practice")


def occlusion(batch: Batch, share: float, rng: np.random.Generator) -> Tensor:
    """Hide a random part of `share` of the pages, sparing header and evidence."""
    kept_share = np.where(rng.random(len(batch.grids)) < share, rng.uniform(-0.15, 1, len(batch.grids)), 1)
    kept = rng.random(batch.real.shape) < kept_share[:, None]
    for row, grid, example in zip(kept, batch.grids, batch.examples, strict=True):
        row[grid.page_slots] |= grid.coverage(example.evidence_boxes).ravel() > 0
    return torch.from_numpy(kept) | batch.header


def hints(batch: Batch, kept: Tensor) -> tuple[Tensor, Tensor]:
    """Targets for the throw-away heads, where the page still shows them, and each answer's slot."""
    targets, answer_slots = np.full((*kept.shape, len(HINT_SIZES)), IGNORED), []
    for target, visible, grid, example in zip(targets, kept.numpy(), batch.grids, batch.examples, strict=True):
        page = example.load_page
        assert isinstance(page, GeneratedPage)
        sheet, on_page = page.sheet, target[grid.page_slots].reshape(*grid.page_shape, -1)
        chars = char_codes(sheet.lines()).reshape(*grid.page_shape, CHARS_PER_PATCH)
        on_page[..., :CHARS_PER_PATCH] = np.where(chars.any(-1, keepdims=True), chars.astype(int), IGNORED)
        owners = {(i, j): [LABELS.index(sheet.labels[i]), HEADINGS.index(sheet.columns[j])] for i, j in sheet.entries}
        for entry in sheet.entries if visible.all() else [page.asked]:
            on_page[sheet.value_place(*entry)][CHARS_PER_PATCH:] = owners[entry] + owners[page.asked]
        target[~visible] = IGNORED
        answer_slots.append(grid.page_slots.start + np.ravel_multi_index(sheet.value_place(*page.asked), sheet.shape))
    return torch.from_numpy(targets), torch.tensor(answer_slots)


def hint_loss(head: nn.Module, states: Tensor, targets: Tensor, answer_slots: Tensor) -> Tensor:
    marked = (targets != IGNORED).any(-1)
    *guesses, is_answer = head(states[marked]).split([*HINT_SIZES, 1], dim=-1)
    losses = [nn.functional.cross_entropy(g, t) for g, t in zip(guesses, targets[marked].T, strict=True)]
    answer_scores = states.new_full(marked.shape, -1e4).masked_scatter(marked, is_answer)
    characters, owners = torch.stack(losses).split(CHARS_PER_PATCH)
    return characters.mean() + owners.sum() / 2 + nn.functional.cross_entropy(answer_scores, answer_slots) / 2


def heading_loss(reader: Pix2StructReader, batch: Batch) -> Tensor:
    """Shows one attention head of the first layer that a value's heading stands above it."""
    triples = []
    for i, (grid, example) in enumerate(zip(batch.grids, batch.examples, strict=True)):
        assert isinstance(example.load_page, GeneratedPage)
        sheet, start = example.load_page.sheet, grid.page_slots.start
        places = [sheet.value_place(*entry) for entry in sheet.entries if sheet.kind == "invoices"]
        triples += [
            (i, start + row * grid.cols + col, start + sheet.heading_row * grid.cols + col) for row, col in places
        ]
    pages, values, headings = torch.tensor(triples).T
    layer = reader.model.encoder.encoder.layer[0]
    normed = layer.pre_attention_layer_norm(reader.model.encoder.embeddings(reader.inputs(batch)))
    queries, keys = (project(normed)[..., : WIDTH // HEADS] for project in (layer.attention.query, layer.attention.key))
    return nn.functional.cross_entropy((queries @ keys.mT)[pages, values], headings)


def pretrain_reader(reader: Pix2StructReader, course: Course, rng: np.random.Generator) -> Iterator[dict[str, float]]:
    """Train in place, yielding each step's losses."""
    head = nn.Linear(WIDTH, sum(HINT_SIZES) + 1)
    parameters = [*reader.model.parameters(), *head.parameters()]
    optimiser = torch.optim.AdamW(parameters, betas=(0.9, 0.98), fused=True)
    for step in range(course.steps):
        progress = step / course.steps
        optimiser.param_groups[0]["lr"] = course.learning_rate * np.interp(
            progress, [0, 0.02, 0.6, 1], [0.05, 1, 1, 0.02]
        )
        fullness = float(np.interp(progress, [0, 0.25], [course.first_fullness, 1]))
        batch = reader.prepare([practice_example(rng, course, fullness) for _ in range(32)])
        kept = occlusion(batch, float(np.interp(progress, [0.2, 0.5], [course.first_occlusion, 0.5])), rng)
        bias = attention_bias(batch.real.float())
        states = reader.encode(reader.inputs(batch, kept.float()), bias)
        answer = reader.follow(states, bias, [example.gold for example in batch.examples])[0].mean()
        hint = hint_loss(head, states, *hints(batch, kept))
        if course.shuffled_headings:
            hint = hint + heading_loss(reader, batch)
        optimiser.zero_grad()
        (answer + float(np.interp(progress, [0.6, 0.8], [course.hint_weight, 0])) * hint).backward()
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        yield {"step": step, "answer": answer.item(), "hints": hint.item()}
