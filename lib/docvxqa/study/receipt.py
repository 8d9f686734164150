"""What a notebook, or one of its workers, tells the runner of its work."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from docvxqa.store.files import write_json


@dataclass
class Receipt:
    files: set[str] = field(default_factory=set)  # that it wrote, and the priors and runs that it used
    seeds: set[int] = field(default_factory=set)
    counts: Counter[str] = field(default_factory=Counter)  # runs `trained`, and rows `measured` and `asked` for

    def add(self, other: "Receipt") -> None:
        self.files |= other.files
        self.seeds |= other.seeds
        self.counts.update(other.counts)

    def work(self) -> str:
        told = [f"runs trained: {self.counts['trained']}"] * bool(self.counts["trained"])
        told += [f"rows measured: {self.counts['measured']:,} of {self.counts['asked']:,}"] * bool(self.counts["asked"])
        return f" ({'; '.join(told)})" if told else ""

    def write(self, path: Path) -> None:
        write_json(path, {"files": sorted(self.files), "seeds": sorted(self.seeds), "counts": self.counts})

    @classmethod
    def read(cls, path: Path) -> "Receipt":
        stored = json.loads(path.read_bytes())
        return cls(set(stored["files"]), set(stored["seeds"]), Counter(stored["counts"]))
