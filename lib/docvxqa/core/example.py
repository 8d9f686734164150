"""One question about one page."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from docvxqa.core.errors import StudyError
from docvxqa.core.grid import Box
from PIL import Image

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")


class Word(NamedTuple):
    text: str
    box: Box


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
