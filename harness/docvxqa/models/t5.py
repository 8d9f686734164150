"""T5's passes over its own layers, for tokens that keep their places when others are left out.

The library's passes count places from the tokens that they are given, and pad every text to the longest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

START, END = 0, 1  # T5's tokens for the start and the end of an answer
KeysAndValues = list[tuple[Tensor, Tensor]]  # of each layer
Memory = list[tuple[Tensor, Tensor]]  # what the decoder attends to: each text's states, and the bias on them
PROJECTIONS = ("q", "k", "v", "o", "wi_0", "wi_1", "wo")  # each has a LoRA adapter


@dataclass(frozen=True)
class Tokens:
    ids: Int[Tensor, " tokens"]
    places: Int[Tensor, " tokens"]  # in the whole text
    bias: Float[Tensor, " tokens"]  # added to every attention score on the token

    def padded(self) -> "Tokens":
        """To a round length, since matrix libraries plan anew for every shape. Short texts have few shapes anyway."""
        room = (0, -len(self.ids) % 16 if len(self.ids) > 256 else 0)
        ids, places = functional.pad(self.ids, room), functional.pad(self.places, room, value=int(self.places[-1]))
        return Tokens(ids, places, functional.pad(self.bias, room, value=-torch.inf))


def attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    """On a CPU the fused kernel is the faster forward, and plain products the faster backward."""
    if torch.is_grad_enabled():
        return (queries @ keys.mT + bias).softmax(-1) @ values
    return functional.scaled_dot_product_attention(queries, keys, values, bias, scale=1)


def linear(layer: Any, states: Tensor) -> Tensor:
    """A LoRA layer in three products. peft's own pass also copies its input and its result several times."""
    flat, down, up = states.flatten(0, -2), layer.lora_A.default.weight, layer.lora_B.default.weight
    low = functional.linear(flat, down.to(flat.dtype))
    whole = functional.linear(flat, layer.base_layer.weight)
    return whole.addmm_(low, up.to(flat.dtype).T, alpha=layer.scaling["default"]).unflatten(0, states.shape[:-1])


def merged(layer: Any) -> Tensor:
    """A LoRA layer's weight, with its adapter added."""
    base, down, up = layer.base_layer.weight, layer.lora_A.default.weight, layer.lora_B.default.weight
    return base.addmm(up.to(base.dtype), down.to(base.dtype), alpha=layer.scaling["default"])


class T5:
    def __init__(self, model: Any) -> None:
        self.model, self.dtype, self.heads = model, model.lm_head.weight.dtype, model.config.num_heads

    def normed(self, norm: Any, states: Tensor) -> Tensor:
        """The residual stream stays in single precision, whatever the products are made in."""
        weight = norm.weight.float()
        return functional.rms_norm(states, weight.shape, weight, norm.variance_epsilon).to(self.dtype)

    def by_head(self, states: Tensor) -> Tensor:
        return states.unflatten(-1, (self.heads, -1)).transpose(-2, -3)

    def feed_forward(self, layer: Any, states: Tensor) -> Tensor:
        dense, normed = layer.DenseReluDense, self.normed(layer.layer_norm, states)
        gate = functional.gelu(linear(dense.wi_0, normed), approximate="tanh")
        return states + linear(dense.wo, gate * linear(dense.wi_1, normed))

    def encode(self, texts: Sequence[Tokens], attentions: list[list[Tensor]] | None = None) -> Tensor:
        """All texts' states in one row. `attentions` is filled with each layer's weights, text by text."""
        encoder, lengths = self.model.encoder, [len(text.ids) for text in texts]
        longest = max(int(text.places[-1]) for text in texts) + 1
        by_distance = encoder.block[0].layer[0].SelfAttention.compute_bias(1, 2 * longest, past_seen_tokens=longest)
        by_distance = by_distance[0, :, 0].to(self.dtype).contiguous()
        biases = [by_distance[:, longest + t.places - t.places[:, None]] + t.bias.to(self.dtype) for t in texts]
        states = encoder.embed_tokens(torch.cat([text.ids for text in texts])).float()
        for first, last in (block.layer for block in encoder.block):
            own, normed = first.SelfAttention, self.normed(first.layer_norm, states)
            split = [self.by_head(linear(part, normed)).split(lengths, dim=1) for part in (own.q, own.k, own.v)]
            each = list(zip(*split, biases, strict=True))
            mixed = [attend(*(part[None] for part in four))[0] for four in each]
            if attentions is not None:
                attentions.append([(q @ k.mT + bias).float().softmax(-1).mean(0) for q, k, _, bias in each])
            joined = torch.cat([part.transpose(0, 1) for part in mixed]).flatten(1)
            states = self.feed_forward(last, states + linear(own.o, joined))
        return self.normed(encoder.final_layer_norm, states)

    def memory(self, texts: Sequence[Tokens], states: Tensor) -> Memory:
        split = states.split([len(text.ids) for text in texts])
        return [(own, text.bias.to(self.dtype)) for own, text in zip(split, texts, strict=True)]

    def cross_attend(self, layer: Any, normed: Tensor, memory: Memory, attentions: list | None) -> Tensor:
        """Cross-attention. An answer is far shorter than a page, so its side is projected, and no keys are made."""
        keys, values = (merged(part).unflatten(0, (self.heads, -1)) for part in (layer.k, layer.v))
        queries = torch.einsum("bhtd,hdm->bhtm", self.by_head(linear(layer.q, normed)), keys)
        weights = [(own @ states.T + bias).softmax(-1) for own, (states, bias) in zip(queries, memory, strict=True)]
        if attentions is not None:
            attentions.append(pad_sequence([own.float().mean(0).T for own in weights], batch_first=True).mT)
        mixed = torch.stack([own @ states for own, (states, _) in zip(weights, memory, strict=True)])
        return linear(layer.o, torch.einsum("bhtm,hdm->bthd", mixed, values).flatten(2))

    def decode(
        self, ids: Tensor, memory: Memory, past: KeysAndValues, attentions: list | None = None
    ) -> tuple[Tensor, KeysAndValues]:
        """The logits after `ids`, which follow the tokens of `past`, and the new past."""
        decoder, seen = self.model.decoder, past[0][0].shape[2] if past else 0
        order = decoder.block[0].layer[0].SelfAttention.compute_bias(ids.shape[1], seen + ids.shape[1], None, seen)
        order = (order + torch.full_like(order, -torch.inf).triu(seen + 1)).to(self.dtype)
        states, now = decoder.embed_tokens(ids).float(), []
        for index, (first, second, last) in enumerate(block.layer for block in decoder.block):
            own, normed = first.SelfAttention, self.normed(first.layer_norm, states)
            queries, keys, values = (self.by_head(linear(part, normed)) for part in (own.q, own.k, own.v))
            if past:
                keys, values = torch.cat([past[index][0], keys], dim=2), torch.cat([past[index][1], values], dim=2)
            now.append((keys, values))
            states = states + linear(own.o, attend(queries, keys, values, order).transpose(1, 2).flatten(2))
            read = self.cross_attend(second.EncDecAttention, self.normed(second.layer_norm, states), memory, attentions)
            states = self.feed_forward(last, states + read)
        scale = self.model.model_dim**-0.5 if self.model.config.scale_decoder_outputs else 1
        return self.model.lm_head(scale * self.normed(decoder.final_layer_norm, states)), now

    @torch.no_grad()
    def generate(self, memory: Memory, most: int) -> list[list[int]]:
        """Greedy decoding. Ended answers leave the batch, since a few long ones would hold up the rest."""
        tokens = torch.full((len(memory), most + 1), END, device=self.model.device)
        tokens[:, 0], going = START, torch.arange(len(memory), device=self.model.device)
        past: KeysAndValues = []
        for step in range(most):
            logits, past = self.decode(tokens[going, step, None], [memory[i] for i in going.tolist()], past)
            tokens[going, step + 1] = logits[:, 0].argmax(-1)
            if not (goes_on := tokens[going, step + 1] != END).any():
                break
            going, past = going[goes_on], [(keys[goes_on], values[goes_on]) for keys, values in past]
        return tokens[:, 1:].tolist()

    def follow(
        self, memory: Memory, answers: Sequence[list[int]], attentions: list | None = None
    ) -> Float[Tensor, " batch"]:
        """Teacher forcing: each answer's mean cross-entropy. `attentions` gets each layer's mean over its tokens."""
        labels = pad_sequence([torch.tensor(ids, device=self.model.device) for ids in answers], True, -100)
        by_token: list[Tensor] | None = None if attentions is None else []
        logits, _ = self.decode(functional.pad(labels[:, :-1].clamp_min(START), (1, 0)), memory, [], by_token)
        shares = (labels >= 0) / (labels >= 0).sum(1, keepdim=True)
        if attentions is not None:
            attentions += [(layer * shares[..., None]).sum(1) for layer in by_token or ()]
        losses = functional.cross_entropy(logits.flatten(0, 1).float(), labels.flatten(), reduction="none")
        return (losses.view_as(labels) * shares).sum(1)
