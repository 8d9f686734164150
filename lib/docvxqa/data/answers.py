"""Accepted answers, as they come back from a spreadsheet or a data frame."""

import ast
import re
from collections.abc import Iterable

QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""


def accepted_answers(cells: Iterable[str]) -> tuple[str, ...]:
    """A list that was saved in one cell, such as `['482.50', '482.5']`, counts as its members."""
    answers: list[str] = []
    for cell in cells:
        is_list = re.fullmatch(rf"\s*\[\s*(?:(?:{QUOTED})[\s,]*)+\]\s*", cell)
        answers += map(ast.literal_eval, re.findall(QUOTED, cell)) if is_list else [cell]
    return tuple(answers)
