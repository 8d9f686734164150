"""What one-line messages are made of."""

from collections.abc import Iterable

from vxqa.errors import StudyError

__all__ = ["NotMeasured", "StudyError", "counted", "first_line", "some_of"]


class NotMeasured(StudyError):
    """A stored run lacks a file that a later release writes."""


def counted(count: float, one: str, several: str = "") -> str:
    return f"{count:,g} {one if count == 1 else several or one + 's'}"


def first_line(error: BaseException) -> str:
    """A library's error, cut to fit inside a one-line message."""
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(".") if lines else type(error).__name__


def some_of(names: Iterable[str], most: int = 5) -> str:
    ordered = sorted(names)
    return ", ".join(ordered[:most]) + (f" and {len(ordered) - most} more" if len(ordered) > most else "")
