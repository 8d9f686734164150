"""The one exception that is the user's to mend."""

from collections.abc import Iterable


class StudyError(Exception):
    """A problem with settings, data, models or files. Its message is one line: the cause, then the remedy."""


def first_line(error: BaseException) -> str:
    """A library's error, cut to fit inside a one-line message."""
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(".") if lines else type(error).__name__


def some_of(names: Iterable[str], most: int = 5) -> str:
    ordered = sorted(names)
    return ", ".join(ordered[:most]) + (f" and {len(ordered) - most} more" if len(ordered) > most else "")
