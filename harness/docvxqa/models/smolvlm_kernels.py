"""Faster kernels for SmolVLM's frozen vision tower on a CPU, where it takes most of a run's time."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface


def head_by_head(
    _module: nn.Module, query: Tensor, key: Tensor, value: Tensor, _mask: None, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    """Attention within one whole tile. Plain products use the bf16 instructions better than the fused kernel."""
    heads = zip(*(tensor[0].contiguous() for tensor in (query * scaling, key, value)), strict=True)
    return torch.stack([(q @ k.T).softmax(-1) @ v for q, k, v in heads], dim=1)[None], None


class PackedLinear(nn.Module):
    """oneDNN's linear layer, as torch's compiler calls it: weights are laid out once, and GELU is part of the pass."""

    def __init__(self, linear: nn.Linear, gelu: bool = False) -> None:
        super().__init__()
        self.packed, self.bias = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach()), linear.bias
        self.then: tuple[str, list[float], str] = ("gelu", [], "tanh") if gelu else ("none", [], "")

    def forward(self, states: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(states, self.packed, self.bias, *self.then)


def has_kernels(dtype: torch.dtype) -> bool:
    """Whether oneDNN computes in this precision on this processor."""
    if not torch.backends.mkldnn.is_available():
        return False
    if dtype == torch.bfloat16:
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return dtype == torch.float32 and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def speed_up(tower: Any) -> None:
    if tower.device.type != "cpu" or not has_kernels(tower.dtype):
        return
    if tower.dtype == torch.bfloat16:
        AttentionInterface.register("head_by_head", head_by_head)
        tower.config._attn_implementation = "head_by_head"
    for layer in tower.encoder.layers:
        for name in ("q_proj", "k_proj", "v_proj", "out_proj"):
            setattr(layer.self_attn, name, PackedLinear(getattr(layer.self_attn, name)))
        layer.mlp.fc2 = PackedLinear(layer.mlp.fc2)
        if tower.config.hidden_act == "gelu_pytorch_tanh":
            layer.mlp.fc1, layer.mlp.activation_fn = PackedLinear(layer.mlp.fc1, gelu=True), nn.Identity()
