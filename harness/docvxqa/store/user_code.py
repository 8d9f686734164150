"""A user's own code, which a setting names as `module:name`."""

import importlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from docvxqa.core.errors import StudyError, first_line
from docvxqa.core.folders import find_root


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


def user_file(setting: str) -> Path:
    root = find_root()
    stem = root.joinpath(*setting.split(":")[0].split("."))
    for path in (stem / "__init__.py", stem.with_suffix(".py")):
        if path.is_file():
            return path
    raise StudyError(f"{setting} needs {stem.relative_to(root)}.py in {root}. Put it there.")


def user_object(setting: str) -> Any:
    (module, name), path = setting.split(":"), user_file(setting)
    if str(find_root()) not in sys.path:
        sys.path.insert(0, str(find_root()))
    with blaming(f"Importing {module}"):
        loaded = importlib.import_module(module)
    if Path(loaded.__file__ or "").resolve() != path.resolve():
        raise StudyError(f"Python has another module named {module}. Rename your file.")
    found = getattr(loaded, name, None)
    if not callable(found):
        raise StudyError(f"{path} has no function or class {name}. Check the name in {setting}.")
    return found


def cache_key(setting: str) -> str | None:
    """A user who gives their code one answers for changing it. Any other code of theirs runs each time."""
    key = getattr(user_object(setting), "cache_key", None)
    return None if key is None else f"{setting} {key}"


def refuse_unnamed_head(stored: str | None, named: str | None, run: Path) -> None:
    """A file must not decide which code is imported."""
    if stored != named:
        remedy = f"If you trust that code, name it: recipe.head={stored}" if stored else "Leave out recipe.head."
        raise StudyError(f"The run {run} has the head {stored or 'of the paper'}. {remedy}")
