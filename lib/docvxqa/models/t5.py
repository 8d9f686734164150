"""T5's passes over its own layers, for tokens that keep their places when others are left out.

The library's passes count places from the tokens that they are given, and pad every text to the longest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from einops import rearrange
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

START, END = 0, 1  # T5's tokens for the start and the end of an answer
KeysAndValues = list[tuple[Tensor, Tensor]]  # of each layer


@dataclass(frozen=True)
class Tokens:
    ids: Int[Tensor, " tokens"]
    places: Int[Tensor, " tokens"]  # in the whole text
    bias: Float[Tensor, " tokens"]  # added to every attention score on the token

    def padded(self) -> "Tokens":
        """To a round length, since matrix libraries plan anew for every shape, which costs more than the padding."""
        room = (0, -len(self.ids) % 32)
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

    def memory(self, texts: Sequence[Tokens], states: Tensor) -> tuple[KeysAndValues, Tensor]:
        """What the decoder attends to, padded, and the bias on it."""
        lengths = [len(text.ids) for text in texts]

        def padded(layer: Any) -> Tensor:
            return self.by_head(pad_sequence(list(linear(layer, states).split(lengths)), batch_first=True))

        layers = [block.layer[1].EncDecAttention for block in self.model.decoder.block]
        bias = pad_sequence([text.bias for text in texts], batch_first=True, padding_value=-torch.inf)
        return [(padded(layer.k), padded(layer.v)) for layer in layers], bias[:, None, None].to(self.dtype)

    def decode(
        self, ids: Tensor, memory: KeysAndValues, bias: Tensor, past: KeysAndValues, attentions: list | None = None
    ) -> tuple[Tensor, KeysAndValues]:
        """The logits after `ids`, which follow the tokens of `past`, and the new past."""
        decoder, seen = self.model.decoder, past[0][0].shape[2] if past else 0
        order = decoder.block[0].layer[0].SelfAttention.compute_bias(ids.shape[1], seen + ids.shape[1], None, seen)
        order = (order + torch.full_like(order, -torch.inf).triu(seen + 1)).to(self.dtype)
        states, now = decoder.embed_tokens(ids).float(), []

        def attended(layer: Any, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
            mixed = attend(queries, keys, values, bias)
            return linear(layer.o, rearrange(mixed, "batch heads tokens d -> batch tokens (heads d)"))

        for index, (first, second, last) in enumerate(block.layer for block in decoder.block):
            own, normed = first.SelfAttention, self.normed(first.layer_norm, states)
            queries, keys, values = (self.by_head(linear(part, normed)) for part in (own.q, own.k, own.v))
            if past:
                keys, values = torch.cat([past[index][0], keys], dim=2), torch.cat([past[index][1], values], dim=2)
            now.append((keys, values))
            states = states + attended(own, queries, keys, values, order)
            queries = self.by_head(linear(second.EncDecAttention.q, self.normed(second.layer_norm, states)))
            if attentions is not None:
                attentions.append((queries @ memory[index][0].mT + bias).float().softmax(-1).mean(1))
            states = self.feed_forward(last, states + attended(second.EncDecAttention, queries, *memory[index], bias))
        scale = self.model.model_dim**-0.5 if self.model.config.scale_decoder_outputs else 1
        return self.model.lm_head(scale * self.normed(decoder.final_layer_norm, states)), now

    @torch.no_grad()
    def generate(self, memory: KeysAndValues, bias: Tensor, most: int) -> list[list[int]]:
        """Greedy decoding. Ended answers leave the batch, since a few long ones would hold up the rest."""
        tokens = torch.full((len(bias), most + 1), END, device=bias.device)
        tokens[:, 0], going = START, torch.arange(len(bias), device=bias.device)
        past: KeysAndValues = []
        ended = torch.zeros_like(going, dtype=torch.bool)
        for step in range(most):
            logits, past = self.decode(tokens[going, step, None], memory, bias, past)
            tokens[going, step + 1] = logits[:, 0].argmax(-1).masked_fill(ended, END)
            if (ended := tokens[going, step + 1] == END).all():
                break
            if ended.float().mean() >= 0.4:  # leaving copies all keys and values, so they go in groups
                memory, past = ([(keys[~ended], values[~ended]) for keys, values in part] for part in (memory, past))
                going, bias, ended = going[~ended], bias[~ended], ended[~ended]
        return tokens[:, 1:].tolist()

    def follow(
        self, memory: KeysAndValues, bias: Tensor, answers: Sequence[list[int]], attentions: list | None = None
    ) -> Float[Tensor, " batch"]:
        """Teacher forcing: each answer's mean cross-entropy. `attentions` gets each layer's mean over its tokens."""
        labels = pad_sequence([torch.tensor(ids, device=bias.device) for ids in answers], True, -100)
        by_token: list[Tensor] | None = None if attentions is None else []
        logits, _ = self.decode(functional.pad(labels[:, :-1].clamp_min(START), (1, 0)), memory, bias, [], by_token)
        shares = (labels >= 0) / (labels >= 0).sum(1, keepdim=True)
        if attentions is not None:
            attentions += [(layer * shares[..., None]).sum(1) for layer in by_token or ()]
        losses = functional.cross_entropy(logits.flatten(0, 1).float(), labels.flatten(), reduction="none")
        return (losses.view_as(labels) * shares).sum(1)
