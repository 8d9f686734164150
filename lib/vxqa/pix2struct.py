"""Pix2Struct as a reader, at any size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from einops import rearrange
from jaxtyping import Bool, Float, Int
from PIL import Image
from torch import Tensor, nn
from vxqa.attention import class_activation, roll_down, scramble, standardised_log
from vxqa.example import Example
from vxqa.grid import Grid
from vxqa.patches import Patches
from vxqa.reader import Batch, Look, Slots, stack

IGNORED = -100  # the label that cross-entropy skips
PAD = 0  # Pix2Struct's padding token, which also starts every answer
GPU_LENGTHS = 128  # fused GPU kernels plan anew for each shape, so there a length is a multiple of this
FEW_SLOTS = 160  # up to here, a processor trains faster with plain attention than with the fused kernel
Inputs = Float[Tensor, "batch slots position_and_values"]
Labels = Int[Tensor, "batch tokens"]
Bias = Float[Tensor, "batch 1 1 slots"]


def mask_pixels(batch: Batch, mask: Slots) -> Inputs:
    """X ⊙ M. A masked patch keeps its place on the page."""
    return torch.cat([batch.positions, batch.pixels * mask[..., None]], dim=-1)


def answer_labels(tokens: list[list[int]], limit: int) -> Labels:
    return nn.utils.rnn.pad_sequence([torch.tensor(ids[:limit]) for ids in tokens], True, IGNORED)


def mean_over_answer(attention: Float[Tensor, "batch heads tokens slots"], labels: Labels, logits: Tensor) -> Slots:
    in_answer = (labels != IGNORED)[..., None]
    return (attention.mean(1) * in_answer).sum(1) / in_answer.sum(1)


def head_features(batch: Batch, states: Tensor, attention: Slots) -> Float[Tensor, "batch slots features"]:
    return torch.cat([batch.place_on_page, states, standardised_log(attention, batch.real)[..., None]], dim=-1)


@dataclass(frozen=True)
class Wiring:
    """The steps that a recipe may replace."""

    grid: Callable[[Grid], Grid] | None = None  # another view of which rows are header
    apply_mask: Callable[[Batch, Slots], Inputs] = mask_pixels
    labels: Callable[[list[list[int]], int], Labels] = answer_labels
    spelling: Callable[[str], str] = str
    training_mask: Callable[[Labels], Tensor] | None = None  # of the decoder's own tokens
    pool_attention: Callable[[Tensor, Labels, Tensor], Slots] = mean_over_answer
    features: Callable[[Batch, Tensor, Slots], Tensor] = head_features


def attention_bias(counts: Slots) -> Bias:
    """Adding log(n) to a patch's attention score is the same as having n copies of it. Padding has none."""
    return rearrange(counts.float().log(), "batch slots -> batch 1 1 slots")


def merge_erased(inputs: Inputs, real: Bool[Tensor, "batch slots"]) -> tuple[Inputs, Slots]:
    """An exact shortcut: patches erased with their positions are one token, so keep one and count the rest."""
    erased = real & (inputs[..., 0] == 0)
    erased[erased.clone()] = ~inputs[erased].any(dim=-1)
    if not erased.any():
        return inputs, real.float()
    first = erased & (erased.cumsum(1) == 1)
    counts = (real & ~erased) + first * erased.sum(1, keepdim=True)
    step = GPU_LENGTHS if inputs.is_cuda else 1
    length = step * math.ceil(int(counts.count_nonzero(1).max()) / step)
    order = (counts == 0).to(torch.uint8).argsort(dim=1, stable=True)[:, :length]
    return inputs.take_along_dim(order[..., None], dim=1), counts.take_along_dim(order, dim=1).float()


class Pix2StructReader:
    writes_tokens = True

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        patch: Callable[[Image.Image, str], Patches],
        slots: int,
        max_answer_tokens: int,
        bf16: bool = False,
    ) -> None:
        # The encoder's attention weights are slots × slots and are never needed; the decoder's are small and are.
        model.encoder.config._attn_implementation = "sdpa" if slots > FEW_SLOTS else "eager"
        model.decoder.config._attn_implementation = "eager"
        self.model, self.tokenizer, self.patch, self.wiring, self.bf16 = model, tokenizer, patch, Wiring(), bf16
        self.encoder, self.decoder, self.device = model.encoder, model.decoder, model.device
        self.slots, self.max_answer_tokens = slots, max_answer_tokens

    @property
    def feature_size(self) -> int:
        one_slot = Batch([], [], torch.ones(1, 1, 1), torch.ones(1, 1, 2))
        states = torch.ones(1, 1, self.encoder.config.hidden_size)
        return self.wiring.features(one_slot, states, torch.ones(1, 1)).shape[-1]

    def cut(self, example: Example) -> tuple[Grid, np.ndarray]:
        """The slow part of `prepare`. It needs no device, so another process can do it ahead of time."""
        grid, patches = self.patch(example.load_page(), example.question)
        return grid, patches.numpy()

    def prepare(self, examples: Sequence[Example], cut: Sequence[tuple[Grid, np.ndarray]] = ()) -> Batch:
        grids, patches = zip(*(cut or map(self.cut, examples)), strict=True)
        grids = tuple(map(self.wiring.grid, grids)) if self.wiring.grid else grids
        return stack(examples, grids, [torch.from_numpy(page).to(self.device) for page in patches], self.slots)

    def inputs(self, batch: Batch, mask: Slots | None = None) -> Inputs:
        if mask is None:
            return torch.cat([batch.positions, batch.pixels], dim=-1)
        return self.wiring.apply_mask(batch, mask)

    def encode(self, inputs: Inputs, bias: Bias) -> Float[Tensor, "batch slots width"]:
        with torch.autocast(self.device.type, torch.bfloat16, self.bf16):
            return self.encoder(flattened_patches=inputs, attention_mask=bias).last_hidden_state

    def decode(self, tokens: Tensor, states: Tensor, bias: Bias, **options: Any) -> Any:
        with torch.autocast(self.device.type, torch.bfloat16, self.bf16):
            return self.decoder(input_ids=tokens, encoder_hidden_states=states, encoder_attention_mask=bias, **options)

    @torch.no_grad()
    def generate(self, states: Tensor, bias: Bias) -> list[str]:
        """Greedy decoding. The library's `generate` would not pass the bias on."""
        token = torch.full((len(states), 1), PAD, device=self.device)
        tokens: list[Tensor] = []
        ended, cache = torch.zeros_like(token, dtype=torch.bool), None
        while len(tokens) < self.max_answer_tokens and not ended.all():
            step = self.decode(token, states, bias, cache=cache, use_cache=True)
            token, cache = step.logits.argmax(-1).masked_fill(ended, PAD), step.cache
            tokens.append(token)
            ended |= token == self.tokenizer.eos_token_id
        return self.tokenizer.batch_decode(torch.cat(tokens, dim=1).tolist(), skip_special_tokens=True)

    def labels(self, answers: Sequence[str]) -> Labels:
        tokens = self.tokenizer(list(map(self.wiring.spelling, answers)))["input_ids"]
        return self.wiring.labels(tokens, self.max_answer_tokens).to(self.device)

    def token_count(self, answer: str) -> int:
        return self.labels([answer]).shape[1]

    def follow(self, states: Tensor, bias: Bias, answers: Sequence[str]) -> tuple[Tensor, Labels, Any]:
        """Teacher forcing: each answer's mean cross-entropy, the labels, and the decoder's output."""
        labels = self.labels(answers)
        previous = nn.functional.pad(labels[:, :-1].clamp_min(PAD), (1, 0), value=PAD)
        seen = self.wiring.training_mask(previous) if self.wiring.training_mask and self.encoder.training else None
        output = self.decode(previous, states, bias, attention_mask=seen, output_attentions=True, use_cache=False)
        losses = nn.functional.cross_entropy(output.logits.float().transpose(1, 2), labels, reduction="none")
        return losses.sum(1) / (labels != IGNORED).sum(1), labels, output

    @torch.no_grad()
    def answer(self, batch: Batch, mask: Slots | None = None) -> list[str]:
        inputs, counts = merge_erased(self.inputs(batch, mask), batch.real)
        bias = attention_bias(counts)
        return self.generate(self.encode(inputs, bias), bias)

    def look(self, batch: Batch, answers: Sequence[str] | None = None) -> Look:
        bias = attention_bias(batch.real.float())
        states = self.encode(self.inputs(batch), bias)
        answers = self.generate(states, bias) if answers is None else list(answers)
        losses, labels, output = self.follow(states, bias, answers)
        last_layer = output.cross_attentions[-1].float()
        attention = self.wiring.pool_attention(last_layer, labels, output.logits)
        features = self.wiring.features(batch, states.float(), attention)
        return Look(answers, losses.mean(), features, attention)

    def answer_losses(self, batch: Batch, answers: Sequence[str], mask: Slots) -> Float[Tensor, " batch"]:
        bias = attention_bias(batch.real.float())
        return self.follow(self.encode(self.inputs(batch, mask), bias), bias, answers)[0]

    def answer_loss(self, batch: Batch, answers: Sequence[str], mask: Slots) -> Float[Tensor, ""]:
        return self.answer_losses(batch, answers, mask).mean()

    @torch.no_grad()
    def rollout(self, batch: Batch) -> Slots:
        bias = attention_bias(batch.real.float())
        encoded = self.encoder(flattened_patches=self.inputs(batch), attention_mask=bias, output_hidden_states=True)
        states = encoded.last_hidden_state
        _, labels, output = self.follow(states, bias, self.generate(states, bias))
        relevance = mean_over_answer(torch.stack(output.cross_attentions).float().mean(0), labels, output.logits)
        for layer, entering in reversed(list(zip(self.encoder.encoder.layer, encoded.hidden_states, strict=False))):
            normed, attention = layer.pre_attention_layer_norm(entering), layer.attention
            queries, keys = (
                rearrange(project(normed), "batch slots (heads d) -> batch heads slots d", heads=attention.n_heads)
                for project in (attention.query, attention.key)
            )
            # Page by page: at the paper's size one layer's weights take 200 MB a page.
            pages = zip(relevance, queries, keys, bias, strict=True)
            relevance = torch.stack([roll_down(r, (q @ k.mT + b).softmax(-1).mean(0)) for r, q, k, b in pages])
        return relevance

    def grad_cam(self, batch: Batch) -> Slots:
        bias = attention_bias(batch.real.float())
        with torch.no_grad():
            states = self.encode(self.inputs(batch), bias)
        with torch.enable_grad():
            losses, _, _ = self.follow(states.requires_grad_(), bias, self.generate(states, bias))
            (gradients,) = torch.autograd.grad(-losses.sum(), states)
        return class_activation(states.detach().float(), gradients.float(), batch.real)

    def randomise(self, share: float, seed: int) -> None:
        scramble([*self.encoder.encoder.layer, *self.decoder.layer], share, seed)
