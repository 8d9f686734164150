"""The data set `cord-typeset`: CORD-r's words, set from their boxes in the type of the generated receipts."""

from dataclasses import replace
from functools import lru_cache

from docvxqa.data.lines import in_lines, words_in
from docvxqa.data.splits import Splits, sample
from docvxqa.data.typeset import Printed, TypesetPage, fits_header, set_lines
from vxqa.example import Example, Word
from vxqa.grid import Box

NAME = "cord-typeset"
MOST_LINES = 18  # every page is padded to the longest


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


def fits(example: Example) -> bool:
    return example.load_page.rows <= MOST_LINES and fits_header(example.question)  # type: ignore[attr-defined]


def typeset_splits(drawn: Splits, notes: list[str]) -> Splits:
    """The data set `cord` is tested on each test receipt's first question, so this one takes the second."""
    first = set(sample(drawn["test"], None, per_document=1))
    second = [example for example in sample(drawn["test"], None, per_document=2) if example not in first]
    splits: Splits = {split: list(map(in_type, second if split == "test" else drawn[split])) for split in drawn}
    too_long = sum(not fits(example) for examples in splits.values() for example in examples)
    notes.append(
        f"{NAME}: {len(first) - len(second)} test receipts are left out, whose one question was scored before, "
        f"and {too_long} questions about receipts of over {MOST_LINES} lines."
    )
    return {split: list(filter(fits, examples)) for split, examples in splits.items()}
