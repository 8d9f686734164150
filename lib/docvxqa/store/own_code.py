"""A user's own code, which a setting names as `module:name`."""

import importlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from docvxqa.core.errors import StudyError, first_line
from docvxqa.core.folders import PACKAGE, find_root
from docvxqa.store.files import fingerprint
from docvxqa.store.opened import Ledger, watch
from docvxqa.store.sources import (
    AFTER_MEASURING,
    bare_file,
    files_behind,
    hashes_of,
    imports_of,
    module_files,
    needed_by,
)


@contextmanager
def blaming(what: str) -> Iterator[None]:
    """Turns an error in a user's code into one line, which says where in the study's folder it arose."""
    try:
        yield
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename).parent == find_root()]
        place = f" at {Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else ""
        cause = f"{type(error).__name__}: {first_line(error)}"
        raise StudyError(f"{what} failed{place} ({cause}). Mend it and run again: finished work is kept.") from error


def own_object(setting: str) -> Any:
    """Only files in the study's folder count, since only those are watched for changes."""
    (module, name), root = setting.split(":"), find_root()
    if not (files := module_files(module, root)):
        raise StudyError(f"{setting} needs {module.replace('.', '/')}.py in {root}. Put it there.")
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    with blaming(f"Importing {module}"):
        loaded = importlib.import_module(module)
    if Path(loaded.__file__ or "").resolve() != files[-1].resolve():
        raise StudyError(f"Python has another module named {module}. Rename your file.")
    if not callable(found := getattr(loaded, name, None)):
        raise StudyError(f"{files[-1]} has no function or class {name}. Check the name in {setting}.")
    return found


def ledger_of(setting: str, root: Path, folder: Path) -> Ledger:
    """Of the module that a setting names. `folder` is a profile's, and keeps the ledger."""
    code = {str(path) for path in files_behind(imports_of(setting), root) if not path.is_relative_to(PACKAGE)}
    return watch(Ledger(folder.absolute() / "opened" / f"{setting.split(':')[0]}.jsonl", root, code))


def own_hashes(setting: str, root: Path, folder: Path) -> dict[str, str]:
    """By file: what a user's function or class depends on. Its module's other functions do not count."""
    module, name = setting.split(":")
    hashes = hashes_of(files_behind(imports_of(setting), root, AFTER_MEASURING), root)
    for path in module_files(module, root)[-1:]:
        hashes[path.relative_to(root).as_posix()] = fingerprint(needed_by(name, bare_file(path)))
    return hashes | ledger_of(setting, root, folder).changes()
