"""Teaches a small Pix2Struct to read the generated pages.

From answers alone it does not learn in minutes. So throw-away heads tell the encoder what each patch says, which
label and column own it, and what is asked. Pages fill up as training goes, and many are partly hidden,
because a reader that has never seen a masked page cannot judge one.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import torch
from docvxqa.commands.pretrain.muon import muon_step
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
from docvxqa.data.sheets import COLUMNS, ITEMS, KEYS, KINDS, SHAPES, WORDINGS, Sheet, random_sheet
from docvxqa.models.mini import typeset_patches
from einops import rearrange
from PIL import Image, ImageDraw, ImageFont
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors
from torch import Tensor, nn
from transformers import Pix2StructConfig, Pix2StructForConditionalGeneration, PreTrainedTokenizerFast
from vxqa.example import Example
from vxqa.pix2struct import IGNORED, Pix2StructReader, attention_bias
from vxqa.reader import Batch

WIDTH, HEADS = 96, 4
ADAM_RATE, MUON_RATE = 3e-3, 4e-3
LABELS, HEADINGS = [*KEYS, *ITEMS], ["", *COLUMNS]
HIDDEN_LABEL, HIDDEN_HEADING = len(LABELS), len(HEADINGS)
# Per patch: its four characters; the label and column that own it; the label and column asked for; and whether
# its word stands in the question, without which no small mask head can learn all the labels in a few seconds.
HINT_SIZES = [len(ALPHABET)] * CHARS_PER_PATCH + [len(LABELS) + 1, len(HEADINGS) + 1] * 2 + [2]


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


def practice_example(rng: np.random.Generator, fullness: float) -> Example:
    sheet = random_sheet(KINDS[rng.integers(len(KINDS))], rng, fullness)
    if rng.random() < 0.7:  # or it would tell columns apart by how their values look, and confuse Net with Cost
        sheet = replace(sheet, columns=tuple(rng.permutation(sheet.columns).tolist()))
    page = GeneratedPage(sheet, sheet.entries[rng.integers(len(sheet.entries))])
    if rng.random() < 0.15:
        page = replace(page, fade=rng.uniform(0, 0.8), grain_seed=int(rng.integers(2**32, 2**62)))
    question = sheet.question(*page.asked, int(rng.integers(len(WORDINGS[sheet.kind]))))
    return ask(page, question, sheet.kind, "practice", "practice")


def occlusion(batch: Batch, share: float, rng: np.random.Generator) -> Tensor:
    """Hide a part of `share` of the pages, sparing header and evidence.

    Values, labels and the rest each keep their own share, often all or none: masks do not hide evenly.
    """
    kept = np.ones(batch.real.shape, bool)
    for row, grid, example in zip(kept, batch.grids, batch.examples, strict=True):
        if rng.random() < share:
            values, labels, chances = rng.uniform([-0.2, -0.5, -0.7], [1.5, 1.2, 1.1])
            chances = np.where(grid.coverage(example.label_boxes) > 0, labels, chances)
            chances = np.where(grid.coverage(example.value_boxes) > 0, values, chances)
            shown = (rng.random(grid.page_shape) < chances) | (grid.coverage(example.evidence_boxes) > 0)
            row[grid.page_slots] = shown.ravel()
    return torch.from_numpy(kept)


def sheet_of(example: Example) -> tuple[Sheet, tuple[int, int]]:
    assert isinstance(example.load_page, GeneratedPage)
    return example.load_page.sheet, example.load_page.asked


def hints(batch: Batch, kept: Tensor) -> tuple[Tensor, Tensor]:
    """Targets for the throw-away heads, where the page still shows them, and each answer's slot."""
    targets, answer_slots = np.full((*kept.shape, len(HINT_SIZES)), IGNORED), []
    for target, visible, grid, example in zip(targets, kept.numpy(), batch.grids, batch.examples, strict=True):
        (sheet, asked), shown = sheet_of(example), grid.page(visible)
        on_page = target[grid.page_slots].reshape(*grid.page_shape, -1)
        chars = char_codes(sheet.lines()).reshape(*grid.page_shape, CHARS_PER_PATCH)
        on_page[..., :CHARS_PER_PATCH] = np.where(chars.any(-1, keepdims=True), chars.astype(int), IGNORED)
        owners = {(i, j): [LABELS.index(sheet.labels[i]), HEADINGS.index(sheet.columns[j])] for i, j in sheet.entries}
        for entry, (label, heading) in owners.items():
            row, col = sheet.value_place(*entry)
            label = label if shown[sheet.places[entry[0]]] else HIDDEN_LABEL
            heading = heading if sheet.kind == "forms" or shown[sheet.heading_row, col] else HIDDEN_HEADING
            on_page[row, col, CHARS_PER_PATCH:-1] = [label, heading, *owners[asked]]
        on_page[..., -1] = np.where(chars.any(-1), grid.coverage(example.context_boxes) > 0, IGNORED)
        target[~visible] = IGNORED
        answer_slots.append(grid.page_slots.start + np.ravel_multi_index(sheet.value_place(*asked), sheet.shape))
    return torch.from_numpy(targets), torch.tensor(answer_slots)


def hint_loss(head: nn.Module, states: Tensor, targets: Tensor, answer_slots: Tensor) -> Tensor:
    marked = (targets != IGNORED).any(-1)
    *guesses, is_answer = head(states[marked]).split([*HINT_SIZES, 1], dim=-1)
    losses = [nn.functional.cross_entropy(g, t) for g, t in zip(guesses, targets[marked].T, strict=True)]
    answer_scores = states.new_full(marked.shape, -1e4).masked_scatter(marked, is_answer)
    characters, owners, asked = torch.stack(losses).tensor_split([CHARS_PER_PATCH, -1])
    pointing = nn.functional.cross_entropy(answer_scores, answer_slots)
    return characters.mean() + owners.sum() / 2 + 2 * asked.sum() + pointing / 2


def looking_loss(reader: Pix2StructReader, batch: Batch, inputs: Tensor) -> Tensor:
    """Shows the first layer's first attention head where a value's heading stands, and its second where its label."""
    looks = []
    for i, (grid, example) in enumerate(zip(batch.grids, batch.examples, strict=True)):
        sheet, slots = sheet_of(example)[0], grid.page(np.arange(reader.slots))
        for label, column in sheet.entries:
            row, col = sheet.value_place(label, column)
            looks.append((i, 1, slots[row, col], slots[sheet.places[label]]))
            if sheet.kind == "invoices":
                looks.append((i, 0, slots[row, col], slots[sheet.heading_row, col]))
    pages, heads, values, owners = torch.tensor(looks).T
    layer = reader.model.encoder.encoder.layer[0]
    normed = layer.pre_attention_layer_norm(reader.model.encoder.embeddings(inputs))
    queries, keys = (
        rearrange(project(normed), "batch slots (heads d) -> batch heads slots d", heads=HEADS)[:, :2]
        for project in (layer.attention.query, layer.attention.key)
    )
    return nn.functional.cross_entropy((queries @ keys.mT)[pages, heads, values], owners)


def pretrain_reader(reader: Pix2StructReader, steps: int, rng: np.random.Generator) -> Iterator[dict[str, float]]:
    """Train in place, yielding each step's losses. The layers' matrices take Muon's steps, and the rest Adam's."""
    head = nn.Linear(WIDTH, sum(HINT_SIZES) + 1)
    weights = dict(reader.model.named_parameters()) | dict(head.named_parameters())
    inner = [name for name, w in weights.items() if w.ndim == 2 and ".layer." in name and "bias" not in name]
    matrices, momenta = [weights[name] for name in inner], [torch.zeros_like(weights[name]) for name in inner]
    adam = torch.optim.AdamW([w for name, w in weights.items() if name not in inner], betas=(0.9, 0.98), fused=True)
    for step in range(steps):
        progress = step / steps
        pace = float(np.interp(progress, [0, 0.02, 0.5, 1], [0.05, 1, 1, 0.02]))
        fullness = float(np.interp(progress, [0, 0.25], [0.1, 1]))
        batch = reader.prepare([practice_example(rng, fullness) for _ in range(32)])
        kept = occlusion(batch, float(np.interp(progress, [0.1, 0.4], [0, 0.6])), rng)
        inputs, bias = reader.inputs(batch, kept.float()), attention_bias(batch.real.float())
        states = reader.encode(inputs, bias)
        answer = reader.follow(states, bias, [example.gold for example in batch.examples])[0].mean()
        hint = hint_loss(head, states, *hints(batch, kept))
        hint = hint + looking_loss(reader, batch.pick(range(8)), inputs[:8])  # places are soon learned
        reader.model.zero_grad()
        head.zero_grad()
        (answer + hint).backward()
        nn.utils.clip_grad_norm_(weights.values(), 1.0)
        adam.param_groups[0]["lr"] = pace * ADAM_RATE
        adam.step()
        muon_step(matrices, momenta, pace * MUON_RATE)
        yield {"step": step, "answer": answer.item(), "hints": hint.item()}
