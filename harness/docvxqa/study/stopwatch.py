"""The time that a stage takes over all its attempts, since one that is stopped goes on where it was."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from docvxqa.store.files import write_text


@contextmanager
def stopwatch(note: Path, every: float = 10) -> Iterator[Callable[[], float]]:
    """Yield a function that tells the seconds so far. They are noted all along, in case of a kill."""
    started = time.monotonic() - (float(note.read_text()) if note.exists() else 0)
    stopped = threading.Event()

    def elapsed() -> float:
        return time.monotonic() - started

    def keep_noting() -> None:
        while not stopped.wait(every):
            with suppress(OSError):  # a full disk is the stage's to report
                write_text(note, str(elapsed()))

    noting = threading.Thread(target=keep_noting)
    noting.start()
    try:
        yield elapsed
    finally:
        stopped.set()
        noting.join()
    note.unlink(missing_ok=True)
