"""Hashes of large or many files, such as pages and weights. Each is read once, and again only after it has changed."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from docvxqa.store.files import file_hash, fingerprint, write_text

SETTLED = 2 * 10**9  # nanoseconds. A file that changes twice within one tick of its clock looks the same both times
known: dict[str, str] = {}


def remembered(files: Sequence[Path], part: object, compute: Callable[[], str]) -> str:
    """A hash of some part of these files. Any write moves a file's ctime, which, unlike its mtime, cannot be set."""
    states = [path.stat() for path in files]
    key = fingerprint([(s.st_dev, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in states], part)
    if key in known:
        return known[key]
    found = compute()
    if states and all(time.time_ns() - state.st_ctime_ns > SETTLED for state in states):
        known[key] = found
    return found


def content_hash(path: Path) -> str:
    return remembered([path], "all", lambda: file_hash(path)[:16])


@contextmanager
def kept_in(path: Path) -> Iterator[None]:
    """Shares the hashes with later processes. They can always be computed again, so this never fails."""
    with suppress(OSError, ValueError):
        known.update(json.loads(path.read_bytes()))
    before = len(known)
    yield
    if len(known) > before:
        with suppress(OSError):
            write_text(path, json.dumps(known))
