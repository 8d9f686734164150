"""Remembers a model's slow passes by their content, so that none is made twice."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

import torch
from docvxqa.store.files import fingerprint
from docvxqa.store.tensors import Tensors, checksum, load_if_sound, save_tensors

IN_MEMORY = 64  # entries kept when there is no folder
remembering = ContextVar("remembering", default=True)


@contextmanager
def forgetting() -> Iterator[None]:
    """For timing: every pass is made."""
    token = remembering.set(False)
    try:
        yield
    finally:
        remembering.reset(token)


@dataclass
class Memo:
    model: str  # names the weights, their precision and the code that runs them
    folder: Path | None
    recent: dict[str, Tensors] = field(default_factory=dict)

    def key(self, inputs: Tensors, *words: str) -> str:
        on_cpu = {name: tensor.cpu().contiguous() for name, tensor in inputs.items()}
        return fingerprint(self.model, checksum(on_cpu), [list(tensor.shape) for tensor in inputs.values()], words)

    def recall(self, key: str) -> Tensors | None:
        if self.folder is None:
            return self.recent.get(key)
        stored = load_if_sound(self.folder / key[:2] / f"{key}.safetensors")
        return stored[0] if stored else None

    def store(self, key: str, result: Tensors) -> None:
        if self.folder is None:
            self.recent = dict([*self.recent.items(), (key, result)][-IN_MEMORY:])
        else:
            save_tensors(self.folder / key[:2] / f"{key}.safetensors", result)

    def many(self, compute: Callable[[list[int]], Sequence[Tensors]], keys: Sequence[str]) -> list[Tensors]:
        """`compute` gets the places of the keys that are new, all at once."""
        places = {key: place for place, key in enumerate(keys)}
        known = {key: found for key in places if remembering.get() and (found := self.recall(key))}
        if new := [key for key in places if key not in known]:
            for key, result in zip(new, compute([places[key] for key in new]), strict=True):
                self.store(key, known.setdefault(key, result))
        return [known[key] for key in keys]

    def __call__(self, compute: Callable[[], Tensors], picture: torch.Tensor, *words: str) -> Tensors:
        (result,) = self.many(lambda _: [compute()], [self.key({"picture": picture}, *words)])
        return {name: tensor.to(picture.device) for name, tensor in result.items()}
