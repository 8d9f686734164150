"""The data set `cord-typeset`: CORD-r's words, set from their boxes in the type of the generated receipts."""

from dataclasses import replace
from functools import lru_cache

from docvxqa.data.lines import in_lines, words_in
from docvxqa.data.typeset import Printed, TypesetPage, set_lines
from vxqa.example import Example, Word
from vxqa.grid import Box

NAME = "cord-typeset"


@lru_cache(maxsize=8)  # a receipt's questions follow one another
def set_words(words: tuple[Word, ...]) -> tuple[TypesetPage, dict[Box, Box]]:
    """The page, and where each word's box has gone."""
    lines = [words_in([line]) for line in in_lines(words)]
    page = set_lines([Printed(word.text, word.box[0]) for word in line] for line in lines)
    return page, dict(zip((word.box for line in lines for word in line), page.boxes(page.placed), strict=True))


def in_type(example: Example) -> Example:
    page, moved = set_words(example.words)
    names = ("answer_boxes", "context_boxes", "value_boxes", "label_boxes")
    boxes = {name: tuple(moved[box] for box in getattr(example, name)) for name in names}
    return replace(example, dataset=NAME, load_page=page, words=None, **boxes)  # type: ignore[arg-type]
