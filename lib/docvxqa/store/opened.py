"""The files in a study's folder that a user's code opens, or imports in ways that its text does not show.

They become known only as the code runs, after its work has been named. So a ledger keeps each file's hash from when it
was first opened, and a name counts the files that have changed since. Finding one more file then renames nothing.
"""

import json
import os
import sys
from dataclasses import dataclass, field
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType

from docvxqa.core.folders import PACKAGE
from docvxqa.store.contents import content_hash
from docvxqa.store.files import fingerprint
from docvxqa.store.sources import bare_file

# Compiled libraries open these without telling Python, so every one in the study's folder counts.
UNSEEN = {".safetensors", ".onnx", ".gguf", ".pt", ".bin", ".h5", ".hdf5", ".parquet", ".arrow", ".sqlite", ".db"}
WRITTEN = "written"  # in place of a hash: the code's own output or cache, which is no input


def digest(path: Path) -> str:
    if not path.is_file():
        return "missing"
    return fingerprint(bare_file(path)) if path.suffix == ".py" else content_hash(path)


@dataclass
class Ledger:
    """Of one module of the user's."""

    path: Path
    root: Path
    code: set[str]  # what these files open is noted
    known: dict[str, str] = field(default_factory=dict)
    changed_at_start: dict[str, str] = field(default_factory=dict)  # when this process began to watch

    def read(self) -> dict[str, str]:
        lines = self.path.read_text(encoding="utf-8").split("\n")[:-1] if self.path.exists() else []
        for name, content in map(json.loads, lines):
            if name not in self.known or content == WRITTEN:
                self.known[name] = content
        self.code |= {str(self.root / name) for name in self.known if name.endswith(".py")}
        return self.known

    def is_ours(self, path: Path) -> bool:
        """Results, the package and its environment have names of their own."""
        apart = (self.path.parents[2].resolve(), PACKAGE, Path(sys.prefix))
        return any(path.is_relative_to(folder) for folder in apart if not self.root.is_relative_to(folder))

    def note(self, path: Path, writing: bool = False) -> None:
        name = path.relative_to(self.root).as_posix()
        if self.known.get(name) == WRITTEN or (name in self.known and not writing) or self.is_ours(path):
            return
        if writing or not path.is_dir():
            self.known[name] = WRITTEN if writing else digest(path)
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a", encoding="utf-8") as file:  # one short append, which other processes cannot split
                file.write(json.dumps([name, self.known[name]]) + "\n")
            self.code |= {str(path)} if path.suffix == ".py" else set()

    def note_unseen(self) -> None:
        for folder, folders, names in os.walk(self.root):
            if ".lock" in names or Path(folder) in (self.root / "outputs", self.root / "params"):  # the study's own
                folders.clear()
                continue
            folders[:] = [name for name in folders if name[0] != "." and not self.is_ours(Path(folder, name))]
            for name in names:
                if Path(name).suffix in UNSEEN:
                    self.note(Path(folder, name))

    def now(self) -> dict[str, str]:
        return {name: digest(self.root / name) for name, then in list(self.read().items()) if then != WRITTEN}

    def changes(self) -> dict[str, str]:
        return {name: content for name, content in self.now().items() if content != self.known[name]}


watched: dict[Path, Ledger] = {}


def on_event(event: str, arguments: tuple) -> None:
    if event != "open" or not watched or isinstance(arguments[0], int):
        return
    callers = set()
    frame: FrameType | None = sys._getframe(1)
    while frame:
        callers.add(frame.f_code.co_filename)
        frame = frame.f_back
    if __file__ in callers:  # a ledger's own reading
        return
    for ledger in [ledger for ledger in watched.values() if ledger.code & callers]:
        path = Path(os.path.abspath(os.fsdecode(arguments[0])))  # noqa: PTH100 (a link counts where it lies)
        writing = bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
        if path.parent.name == "__pycache__":
            if writing or path.suffix != ".pyc":
                continue
            path = Path(source_from_cache(str(path)))
        if path.is_relative_to(ledger.root):
            ledger.note(path, writing)


@cache
def listen() -> None:
    sys.addaudithook(on_event)


def watch(ledger: Ledger) -> Ledger:
    """From now on, in this process and its workers."""
    listen()
    if ledger.path not in watched:
        ledger.read()
        ledger.note_unseen()
        ledger.changed_at_start = ledger.changes()
        watched[ledger.path] = ledger
    return watched[ledger.path]
