"""What a notebook, or one of its workers, tells the runner of its work."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from docvxqa.store.files import write_json, write_text


@dataclass
class WorkLog:
    files: set[str] = field(default_factory=set)  # that it wrote, and the priors and runs that it used
    seeds: set[int] = field(default_factory=set)
    counts: Counter[str] = field(default_factory=Counter)  # of runs `trained`, and of what judges were `asked`
    facts: dict[str, Any] = field(default_factory=dict)  # for the manifest: the stage's set-up, and the machine
    printed: list[str] = field(default_factory=list)  # its tables and notes, for the terminal
    answers: list[list[str]] = field(default_factory=list)  # its questions, each with its answer

    def add(self, other: "WorkLog") -> None:
        self.files |= other.files
        self.seeds |= other.seeds
        self.counts.update(other.counts)
        self.facts = other.facts | self.facts
        self.printed += [text for text in other.printed if text not in self.printed]

    def work(self) -> str:
        return f"runs trained: {self.counts['trained']}; new answers from judges: {self.counts['asked']:,}"

    def write_printed(self, path: Path) -> None:
        if self.printed:
            write_text(path, "\n\n".join(self.printed) + "\n")
            self.files.add(path.name)

    def write(self, path: Path) -> None:
        write_json(path, vars(self) | {"files": sorted(self.files), "seeds": sorted(self.seeds)})

    @classmethod
    def take(cls, path: Path) -> "WorkLog":
        stored = json.loads(path.read_bytes())
        path.unlink()
        kinds = {"files": set, "seeds": set, "counts": Counter}
        return cls(**stored | {name: kind(stored[name]) for name, kind in kinds.items()})
