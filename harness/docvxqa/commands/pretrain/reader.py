"""Teaches a small Pix2Struct to answer questions about generated receipts, from their pixels.

From answers alone it does not learn to read in minutes. So throw-away heads ask the encoder what each patch says, and
whether it or its row has a word of the question. Nothing marks the answer or its label.
"""

from collections.abc import Iterator, Sequence
from itertools import count
from random import Random
from typing import Any

import numpy as np
import torch
from docvxqa.commands.pretrain.muon import muon_step
from docvxqa.commands.pretrain.practice import Course, at, by_lot, practice_example
from docvxqa.data.glyphs import ALPHABET, PATCH_HEIGHT, char_codes
from docvxqa.data.typeset import COLUMNS, HEADER_ROWS, LETTERS, MOST_ROWS, header_text
from docvxqa.models.small import RECEIPT_PATCH_WIDTH, receipt_patches
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors
from torch import Tensor, nn
from transformers import Pix2StructConfig, Pix2StructForConditionalGeneration, PreTrainedTokenizerFast
from vxqa.example import Example
from vxqa.pix2struct import IGNORED, Pix2StructReader, attention_bias

WIDTH, HEADS = 128, 4
HEAD_WIDTH = WIDTH // HEADS
ADAM_RATE, MUON_RATE = 2e-3, 5e-3
BATCH_SIZE, POOL = 32, 8  # the pages of a pool of batches are sorted by length, which saves padding
HEADER = HEADER_ROWS * COLUMNS


def character_tokenizer() -> Any:
    tokens = ["<pad>", "</s>", "<unk>", *ALPHABET]
    tokenizer = Tokenizer(models.WordLevel({token: i for i, token in enumerate(tokens)}, unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex("."), "isolated")
    tokenizer.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    tokenizer.decoder = decoders.Fuse()
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>", eos_token="</s>", unk_token="<unk>")


@torch.no_grad()
def start_by_matching(encoder: Any) -> None:
    """In each layer, the first head starts out attending to its own row, and the second to its own word."""
    row, word = slice(0, HEAD_WIDTH), slice(HEAD_WIDTH, 2 * HEAD_WIDTH)
    embeddings = encoder.embeddings
    embeddings.row_embedder.weight[:, row] *= 1.5  # the state's first channels tell nothing but the row
    embeddings.row_embedder.weight[:, HEAD_WIDTH:] *= 0.2
    embeddings.column_embedder.weight[:, row] = 0
    embeddings.column_embedder.weight *= 0.5
    embeddings.patch_projection.weight[row] = 0
    for layer in encoder.encoder.layer:
        query, key = layer.attention.query.weight, layer.attention.key.weight
        key[row] = torch.eye(HEAD_WIDTH, WIDTH)
        query[row] = 0.3 * key[row]
        key[word, row] = 0
        query[word] = 0.25 * key[word]


def new_reader(bf16: bool) -> Pix2StructReader:
    tokenizer = character_tokenizer()
    shared = {"hidden_size": WIDTH, "d_kv": HEAD_WIDTH, "d_ff": 2 * WIDTH, "dropout_rate": 0.0, "dense_act_fn": "gelu"}
    vision = {"num_hidden_layers": 4, "num_attention_heads": HEADS, "seq_len": HEADER_ROWS + MOST_ROWS + 1}
    config = Pix2StructConfig(
        vision_config={**shared, **vision, "patch_embed_hidden_size": PATCH_HEIGHT * RECEIPT_PATCH_WIDTH},
        text_config={**shared, "num_layers": 2, "num_heads": HEADS, "vocab_size": len(tokenizer)},
        typeset="receipts",  # tells the loader how pages are cut
    )
    model = Pix2StructForConditionalGeneration(config)
    for name, weight in model.named_parameters():
        if "embed" in name and "projection" not in name:
            nn.init.normal_(weight, std=0.7)
        elif weight.ndim == 2:  # Pix2Struct does not scale attention scores, so queries start small
            nn.init.normal_(weight, std=weight.shape[1] ** -0.5 * (HEAD_WIDTH**-0.5 if "query" in name else 1))
    start_by_matching(model.encoder)
    return Pix2StructReader(model, tokenizer, receipt_patches, (HEADER_ROWS + MOST_ROWS) * COLUMNS, 17, bf16)


def hints(question: str, lines: Sequence[str], kept: np.ndarray) -> np.ndarray:
    """For each patch that shows ink: its letters, whether it is a word of the question, and whether its row has one."""
    letters = char_codes([(header_text(question) + "".join(lines)).lower()]).reshape(-1, LETTERS).astype(int)
    shown = letters.any(1) & kept
    is_asked = (letters[:, None] == letters[:HEADER]).all(-1).any(-1) & shown
    row_is_asked = is_asked.reshape(-1, COLUMNS).any(1).repeat(COLUMNS)
    targets = np.column_stack([letters, is_asked, row_is_asked])
    targets[:HEADER, LETTERS:] = IGNORED
    targets[~shown] = IGNORED
    return targets


def lesson(
    example: Example, course: Course, progress: float, with_blanks: bool, rng: np.random.Generator
) -> tuple[Tensor, Tensor, str]:
    """A page's inputs, hints and answer. Many pages are masked, and the answer is empty if it is hidden."""
    grid, pixels = receipt_patches(example.load_page(), example.question)
    lines = example.load_page.typeset.lines()  # type: ignore[attr-defined]
    kept = np.ones(len(pixels), bool)
    if rng.random() < at(progress, course.masked):
        kept[HEADER:] = by_lot(example, grid, course, rng).ravel()
    answer = example.gold if grid.page(kept)[grid.coverage(example.answer_boxes) > 0].all() else ""
    slots, mask = torch.arange(len(pixels)), torch.from_numpy(kept)[:, None]
    positions = torch.stack([slots // COLUMNS, slots % COLUMNS], dim=1) + 1
    erases_positions = rng.random() < 0.3  # as the released code does
    inputs = torch.cat([positions * mask if erases_positions else positions, pixels * mask], dim=1)
    targets = torch.from_numpy(hints(example.question, lines, kept))
    read = slots if with_blanks else pixels.amin(1) < pixels.amax(1)
    return inputs[read], targets[read], answer


def hint_loss(head: nn.Module, states: Tensor, targets: Tensor) -> Tensor:
    shown = targets[..., 0] != IGNORED
    letters, matches = head(states[shown].float()).split([LETTERS * len(ALPHABET), 4], dim=-1)
    reading = nn.functional.cross_entropy(letters.reshape(-1, len(ALPHABET)), targets[shown][:, :LETTERS].flatten())
    matching = nn.functional.cross_entropy(matches.reshape(-1, 2), targets[shown][:, LETTERS:].flatten())
    return reading + 3 * matching


def batches(course: Course, rng: np.random.Generator) -> Iterator[list[Example]]:
    for number in count():
        drawing = Random(f"{course.name}-{number}")
        pool = [practice_example(drawing) for _ in range(POOL * BATCH_SIZE)]
        pool.sort(key=lambda example: example.load_page.typeset.rows)  # type: ignore[attr-defined]
        yield from (pool[i * BATCH_SIZE : (i + 1) * BATCH_SIZE] for i in rng.permutation(POOL))


def pretrain_reader(reader: Pix2StructReader, course: Course, steps: int) -> Iterator[dict[str, float]]:
    """Train in place, yielding each step's losses. The layers' matrices take Muon's steps, and the rest Adam's."""
    rng, head = np.random.default_rng(0), nn.Linear(WIDTH, LETTERS * len(ALPHABET) + 4)
    weights = dict(reader.model.named_parameters()) | dict(head.named_parameters())
    inner = [name for name, w in weights.items() if w.ndim == 2 and ".layer." in name and "bias" not in name]
    matrices, momenta = [weights[name] for name in inner], [torch.zeros_like(weights[name]) for name in inner]
    adam = torch.optim.AdamW([w for name, w in weights.items() if name not in inner], betas=(0.9, 0.98), fused=True)
    for step, examples in zip(range(steps), batches(course, rng), strict=False):
        progress = step / steps
        with_blanks = rng.random() < at(progress, course.with_blanks)
        pages, targets, answers = zip(*(lesson(e, course, progress, with_blanks, rng) for e in examples), strict=True)
        bias = attention_bias(nn.utils.rnn.pad_sequence([torch.ones(len(page)) for page in pages], True))
        states = reader.encode(nn.utils.rnn.pad_sequence(list(pages), True), bias)
        answer = reader.follow(states, bias, answers)[0].mean()
        hint = hint_loss(head, states, nn.utils.rnn.pad_sequence(list(targets), True, IGNORED))
        reader.model.zero_grad()
        head.zero_grad()
        (answer + at(progress, course.hints) * hint).backward()
        nn.utils.clip_grad_norm_(weights.values(), 1.0)
        pace = at(progress, course.pace)
        adam.param_groups[0]["lr"] = pace * ADAM_RATE
        adam.step()
        muon_step(matrices, momenta, pace * MUON_RATE)
        yield {"step": step, "answer": answer.item(), "hints": hint.item()}
