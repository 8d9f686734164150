"""What judges have said, by the content of what they were asked.

Each process appends to a file of its own, so nothing is locked. A line whose checksum is wrong is asked again.
"""

import json
import os
import socket
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from docvxqa.store.code import refuse_edited_code


@dataclass
class Answers:
    folder: Path  # of one judge
    known: dict[str, Any] = field(default_factory=dict)
    bytes_read: Counter[Path] = field(default_factory=Counter)

    def read_new_lines(self) -> None:
        for path in sorted(self.folder.glob("*.lines")):
            with path.open("rb") as file:
                file.seek(self.bytes_read[path])
                whole_lines = file.read().rpartition(b"\n")[0]
            self.bytes_read[path] += len(whole_lines)
            for line in whole_lines.splitlines():
                checksum, _, content = line.partition(b" ")
                if content and checksum == b"%d" % zlib.crc32(content):
                    self.known.update(json.loads(content))

    def get(self, keys: Sequence[str], ask: Callable[[list[int]], Sequence[Any]]) -> list[Any]:
        """`ask` gets the places of the keys that are new, all at once."""
        self.read_new_lines()
        new = {key: place for place, key in enumerate(keys) if key not in self.known}
        if new:
            said = dict(zip(new, ask(list(new.values())), strict=True))
            refuse_edited_code()
            self.known.update(said)
            self.folder.mkdir(parents=True, exist_ok=True)
            content = json.dumps(said).encode()
            with (self.folder / f"{socket.gethostname()}-{os.getpid()}.lines").open("ab") as file:
                file.write(b"\n%d %b\n" % (zlib.crc32(content), content))  # a killed writer may have left half a line
        return [self.known[key] for key in keys]


answers_in = lru_cache(maxsize=4)(Answers)
