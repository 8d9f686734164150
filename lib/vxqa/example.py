"""One question about one page."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from PIL import Image
from vxqa.errors import StudyError
from vxqa.grid import Box

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")


class Word(NamedTuple):
    text: str
    box: Box


def as_words(pairs: Iterable[tuple[str, Sequence[float]]]) -> tuple[Word, ...]:
    """From a user's plain (text, box) pairs. Blank ones, which OCR programs often give, are left out."""
    words = []
    for pair in pairs:
        try:
            text, (x0, y0, x1, y1) = pair
            word = Word(str(text).strip(), (float(x0), float(y0), float(x1), float(y1)))
        except (TypeError, ValueError) as error:
            raise StudyError(
                f"The word {pair!r} is no pair of a text and a box (x0, y0, x1, y1). Give such pairs."
            ) from error
        if not (-0.5 < word.box[0] <= word.box[2] < 1.5 and -0.5 < word.box[1] <= word.box[3] < 1.5):
            raise StudyError(
                f"The word {pair!r} does not lie on the page. Give (x0, y0, x1, y1) as shares from 0 to 1."
            )
        if word.text:
            words.append(word)
    return tuple(words)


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
