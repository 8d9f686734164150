"""Stops a kernel whose code was edited after it was loaded, or a file that a user's code has opened.

Names of stored work come from the files on disk, and results from the modules in memory. Once the two differ, an old
result would be stored under a new name.
"""

import sys
from pathlib import Path

from docvxqa.core.errors import StudyError
from docvxqa.core.folders import PACKAGE, study_root
from docvxqa.store.opened import watched
from docvxqa.store.sources import bare, bare_file

first_seen: dict[Path, bytes] = {}


def edited(path: Path) -> StudyError:
    return StudyError(
        f"{path} was changed while the study was running. Run the same command again, or restart the notebook's "
        "kernel: finished work is kept."
    )


def note_code() -> None:
    """Remember the code as it is now, unless it has been seen before."""
    root = study_root()
    of_study = [*root.glob("*.py"), *root.glob("notebooks/**/*.py")] if root else []
    for path in (*PACKAGE.rglob("*.py"), *of_study):
        if path not in first_seen:
            first_seen[path] = path.read_bytes()


def refuse_edited_code() -> None:
    changed = [path for path, then in first_seen.items() if path.is_file() and path.read_bytes() != then]
    loaded = {vars(module).get("__file__") for module in list(sys.modules.values()) if module} if changed else set()
    for path in changed:
        if str(path) in loaded and bare_file(path) != bare(first_seen[path]):
            raise edited(path)
    for ledger in watched.values():
        for name, _ in ledger.changes().items() ^ ledger.changed_at_start.items():
            raise edited(ledger.root / name)
