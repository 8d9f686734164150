"""Accepted answers, as they come back from a spreadsheet or a data frame."""

import re
from collections.abc import Iterable

QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""


def unquoted(text: str) -> str:
    """Python doubles a backslash when it writes a list. One that stands alone was typed, and means itself."""
    return re.sub(r"""\\([\\'"])""", r"\1", text[1:-1])


def accepted_answers(cells: Iterable[str]) -> tuple[str, ...]:
    """A list that was saved in one cell, such as `['482.50', '482.5']`, counts as its members."""
    answers: list[str] = []
    for cell in cells:
        is_list = re.fullmatch(rf"\s*\[\s*(?:(?:{QUOTED})[\s,]*)+\]\s*", cell)
        answers += map(unquoted, re.findall(QUOTED, cell)) if is_list else [cell]
    return tuple(answers)
