"""Remembers a frozen model's slow passes by their content, so that none is made twice."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import torch
from docvxqa.store.files import fingerprint
from docvxqa.store.tensors import Tensors, checksum, load_if_sound, save_tensors

IN_MEMORY = 64  # entries kept when there is no folder


@dataclass
class Memo:
    model: str  # names the weights, their precision and the code that runs them
    folder: Path | None
    recent: dict[str, Tensors] = field(default_factory=dict)

    def __call__(self, compute: Callable[[], Tensors], picture: torch.Tensor, *words: str) -> Tensors:
        key = fingerprint(self.model, checksum({"picture": picture.cpu().contiguous()}), list(picture.shape), words)
        if self.folder is None:
            self.recent[key] = self.recent.pop(key) if key in self.recent else compute()
            if len(self.recent) > IN_MEMORY:
                del self.recent[next(iter(self.recent))]
            return self.recent[key]
        path = self.folder / key[:2] / f"{key}.safetensors"
        if stored := load_if_sound(path):
            return {name: tensor.to(picture.device) for name, tensor in stored[0].items()}
        result = compute()
        save_tensors(path, result)
        return result
