"""One question about one page."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from PIL import Image
from vxqa.errors import StudyError
from vxqa.grid import Box

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")


class Word(NamedTuple):
    text: str
    box: Box


def as_box(given: Any) -> Box:
    """A little over the edge is usual, but pixels or a scale of 0 to 1000 would overlap with nothing."""
    try:
        x0, y0, x1, y1 = map(float, given)
    except (TypeError, ValueError) as error:
        raise StudyError(f"{given!r} is no box. Give each as (x0, y0, x1, y1).") from error
    if not (-0.5 < x0 <= x1 < 1.5 and -0.5 < y0 <= y1 < 1.5):
        raise StudyError(f"The box {given!r} does not lie on the page. Give (x0, y0, x1, y1) as shares from 0 to 1.")
    return x0, y0, x1, y1


def as_words(pairs: Iterable[tuple[str, Sequence[float]]]) -> tuple[Word, ...]:
    """From a user's plain (text, box) pairs. Blank ones, which OCR programs often give, are left out."""
    try:
        words = [Word(str(text).strip(), as_box(box)) for text, box in pairs]
    except (TypeError, ValueError) as error:
        raise StudyError("A word is no pair of a text and a box (x0, y0, x1, y1). Give such pairs.") from error
    return tuple(word for word in words if word.text)


@dataclass(frozen=True)
class Example:
    dataset: str
    question_id: str
    document_id: str  # splits and intervals treat a document as one unit
    page_id: str
    question: str
    answers: tuple[str, ...]  # every accepted answer; empty where a data set hides them
    load_page: Callable[[], Image.Image] = field(repr=False, compare=False)
    answer_boxes: tuple[Box, ...] = ()
    context_boxes: tuple[Box, ...] = ()
    value_boxes: tuple[Box, ...] = ()  # every value on the page, the answer among them
    label_boxes: tuple[Box, ...] = ()  # every label, the context among them
    words: tuple[Word, ...] | None = field(default=None, repr=False, compare=False)  # a transcript, if there is one

    def __post_init__(self) -> None:
        for name in ("answer_boxes", "context_boxes", "value_boxes", "label_boxes"):
            object.__setattr__(self, name, tuple(map(as_box, getattr(self, name))))
        if self.words is not None and not (
            isinstance(self.words, tuple) and all(isinstance(w, Word) for w in self.words)
        ):
            object.__setattr__(self, "words", as_words(self.words))

    @property
    def key(self) -> str:
        return f"{self.dataset}/{self.question_id}"

    @property
    def gold(self) -> str:
        """The answer to train on. Copies of a data set order theirs differently, so order must not matter."""
        if not self.answers:
            raise StudyError(f"Question {self.key} has no answers, so it cannot be scored. Use a labelled split.")
        return min(self.answers, key=lambda answer: (len(answer), answer))

    @property
    def evidence_boxes(self) -> tuple[Box, ...]:
        return self.answer_boxes + self.context_boxes

    @property
    def rival_boxes(self) -> tuple[Box, ...]:
        """The values that answer other questions."""
        return tuple(box for box in self.value_boxes if box not in self.answer_boxes)
