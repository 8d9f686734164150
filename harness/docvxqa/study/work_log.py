"""What a notebook, or one of its workers, tells the runner of its work."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from docvxqa.store.files import write_json


@dataclass
class WorkLog:
    files: set[str] = field(default_factory=set)  # that it wrote, and the priors and runs that it used
    seeds: set[int] = field(default_factory=set)
    counts: Counter[str] = field(default_factory=Counter)  # runs `trained`, and rows `measured` and `asked` for
    facts: dict[str, Any] = field(default_factory=dict)  # for the manifest: the stage's set-up, and the machine

    def add(self, other: "WorkLog") -> None:
        self.files |= other.files
        self.seeds |= other.seeds
        self.counts.update(other.counts)
        self.facts = other.facts | self.facts

    def work(self) -> str:
        told = []
        if self.counts["trained"]:
            told.append(f"runs trained: {self.counts['trained']}")
        if self.counts["asked"]:
            told.append(f"rows measured: {self.counts['measured']:,} of {self.counts['asked']:,}")
        return f" ({'; '.join(told)})" if told else ""

    def write(self, path: Path) -> None:
        write_json(path, vars(self) | {"files": sorted(self.files), "seeds": sorted(self.seeds)})

    @classmethod
    def read(cls, path: Path) -> "WorkLog":
        stored = json.loads(path.read_bytes())
        return cls(set(stored["files"]), set(stored["seeds"]), Counter(stored["counts"]), stored["facts"])
