"""What all stored files share: they are written whole or not at all, carry a version, and are known by hash."""

import errno
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from docvxqa.core.errors import StudyError
from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

FORMAT_VERSION = 5
UNFINISHED = ".unfinished"
LEASE = 60  # seconds


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}{UNFINISHED}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def acquire(lock: BaseFileLock, waiting: Callable[[], None]) -> BaseFileLock:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        waiting()
        lock.acquire()
    return lock


@contextmanager
def locked(path: Path, waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Without `flock`, the lock is a lease, which runs out if its holder dies, even on another machine."""
    try:
        lock = acquire(FileLock(path, fallback_to_soft=False), waiting)
    except OSError as error:
        if error.errno != errno.ENOSYS:
            raise
        lock = acquire(SoftFileLease(path.with_suffix(".lease"), lease_duration=LEASE), waiting)
    try:
        yield
    finally:
        lock.release()


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def fingerprint(*content: Any) -> str:
    """A short, stable name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_version(version: Any, path: Path) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise StudyError(
            f"{path} has format version {version}; this release reads up to {FORMAT_VERSION}. Upgrade docvxqa."
        )
