"""Pages prepared ahead of time by other processes, so that a GPU does not wait for them."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
from docvxqa.core.errors import StudyError
from torch.utils.data import DataLoader
from vxqa.example import Example
from vxqa.reader import Batch

Passes = Sequence[Sequence[Example]]


def prefetched(
    reader: Any, turns: Sequence[int], passes_at: Callable[[int], Passes], loaders: int
) -> Iterator[Iterable[Batch]]:
    """Each turn's batches, in order. They depend on the turn alone, so a restart gets the same ones."""
    if not (loaders and hasattr(reader, "cut") and sys.platform == "linux"):  # elsewhere, forking is unsafe
        yield from (map(reader.prepare, passes_at(turn)) for turn in turns)
        return

    def cut(turn: int) -> list:  # arrays and no tensors, which would need more shared memory than containers have
        try:
            return [list(map(reader.cut, examples)) for examples in passes_at(turn)]
        except StudyError:  # `prepare` will meet it again, and tell it in one line
            return [[] for _ in passes_at(turn)]

    options: dict[str, Any] = {
        "num_workers": loaders,
        "multiprocessing_context": "fork",
        "generator": torch.Generator(),
    }
    for turn, pages in zip(turns, DataLoader(turns, None, collate_fn=cut, **options), strict=True):  # type: ignore[arg-type,var-annotated]
        yield map(reader.prepare, passes_at(turn), pages)
