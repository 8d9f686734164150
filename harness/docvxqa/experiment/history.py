"""A run's losses, step by step. A full-scale run has hundreds of thousands, so they are kept as plain numbers."""

import os
import zlib
from array import array
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from docvxqa.store.tensors import Tensors
from vxqa.train import TERMS

PHASES = ("train", "validation")
WIDTH = 2 + len(TERMS)  # the phase, the step and the terms


@dataclass
class History:
    numbers: array = field(default_factory=lambda: array("d"))
    logged: int = 0  # how many of them `log` has written
    crc: int = 0  # of those

    def add(self, split: str, step: int, **losses: float) -> None:
        self.numbers.extend([PHASES.index(split), step, *(losses[name] for name in TERMS)])

    def tensor(self) -> torch.Tensor:
        return torch.from_numpy(np.array(self.numbers).reshape(-1, WIDTH))

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"split": PHASES[int(phase)], "step": int(step), **dict(zip(TERMS, losses, strict=True))}
            for phase, step, *losses in self.tensor().tolist()
        ]

    def best_validation(self) -> float:
        phases, totals = np.array(self.numbers[::WIDTH]), np.array(self.numbers[2::WIDTH])
        return float(totals[phases == PHASES.index("validation")].min(initial=np.inf))

    def log(self, path: Path) -> list[int]:
        """Appends what is new, so that a save costs the same at any step. Gives what `read_log` needs."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.truncate(self.logged * self.numbers.itemsize)  # a stop may have left more than was vouched for
            file.write(new := self.numbers[self.logged :].tobytes())
            file.flush()
            os.fsync(file.fileno())
        self.logged, self.crc = len(self.numbers), zlib.crc32(new, self.crc)
        return [self.logged, self.crc]


def read_log(path: Path, count: int, crc: int) -> History | None:
    content = path.read_bytes()[: count * array("d").itemsize] if path.exists() else b""
    return History(array("d", content), count, crc) if zlib.crc32(content) == crc else None


def stored_history(tensors: Tensors, notes: dict[str, Any]) -> History:
    """Takes it out of a run's tensors. Format version 1 had it among the notes."""
    history = History(array("d", tensors.pop("history", torch.empty(0)).numpy().tobytes()))
    for row in notes.get("history", ()):
        history.add(**row)
    return history
