"""Remembers a model's slow passes, by its weights as they are in memory and by what it is given."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from docvxqa.store.files import fingerprint
from docvxqa.store.tensors import Tensors, load_if_sound, quick_hash, save_tensors
from torch import Tensor, nn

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
    code: str  # names what else the results depend on
    folder: Path | None
    recent: dict[str, Tensors] = field(default_factory=dict)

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

    def many(self, compute: Callable[[list[int]], Sequence[Tensors]], names: Sequence[object]) -> list[Tensors]:
        """`compute` gets the places of the names that are new, all at once."""
        keys = [fingerprint(self.code, name) for name in names]
        places = {key: place for place, key in enumerate(keys)}
        known = {key: self.recall(key) if remembering.get() else None for key in places}
        new = [key for key in places if not known[key]]
        for key, result in zip(new, compute([places[key] for key in new]) if new else [], strict=True):
            known[key] = result
            self.store(key, result)
        return [known[key] or {} for key in keys]

    def __call__(self, compute: Callable[[], Tensors], model: nn.Module, picture: Tensor, *words: str) -> Tensors:
        (result,) = self.many(lambda _: [compute()], [[quick_hash([*model.parameters(), picture]), words]])
        return {name: tensor.to(picture.device) for name, tensor in result.items()}
