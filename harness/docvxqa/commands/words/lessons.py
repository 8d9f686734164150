"""What the adapter practises on: FUNSD's training forms, altered so that it cannot learn them by heart, and papers."""

import re
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from docvxqa.commands.words.papers import ASKS, random_paper
from docvxqa.data.words import holds
from vxqa.example import Example, Word

CASES: list[Callable[[str], str]] = [str, str, str, str.upper, str.title]
PAPERS = 0.22  # their share of the lessons


@dataclass(frozen=True)
class Lesson:
    words: Sequence[Word]
    shown: set[Word]
    question: str
    answer: str


def from_form(example: Example, rng: Random) -> Lesson:
    """A reader that has never seen a masked page cannot judge one, so most lessons hide words, sparing the evidence."""
    digits = str.maketrans(string.digits, "0" + "".join(rng.sample(string.digits[1:], 9)))
    case = rng.choice(CASES)
    words = [Word(case(text.translate(digits)), box) for text, box in example.words or ()]
    key, answer = (case(text.translate(digits)) for text in (re.findall('"(.*)"', example.question)[0], example.gold))
    question = f'What is entered for "{key}"?' if rng.random() < 0.7 else rng.choice(ASKS).format(key.lower())
    if rng.random() < 0.35:
        return Lesson(words, set(words), question, answer)
    values, labels, rest = (rng.uniform(low, high) for low, high in [(-0.1, 1.3), (-0.3, 1.2), (-0.4, 0.6)])
    boxes = [*example.evidence_boxes, *(box for box in example.value_boxes if rng.random() < values)]
    boxes += [box for box in example.label_boxes if rng.random() < labels]
    return Lesson(
        words,
        {word for word in words if any(holds(box, word) for box in boxes) or rng.random() < rest},
        question,
        answer,
    )


def from_paper(rng: Random) -> Lesson:
    paper = random_paper(rng)
    (words, phrases), (question, answer, evidence) = paper.words(), rng.choice(paper.asked)
    share = rng.uniform(0.1, 2)
    needed = [any(text in phrase for text in evidence) for phrase in phrases]
    shown = {word for word, need in zip(words, needed, strict=True) if need or rng.random() < share}
    return Lesson(words, shown, question, answer)


def lesson(forms: Sequence[Example], rng: Random) -> Lesson:
    return from_paper(rng) if rng.random() < PAPERS else from_form(rng.choice(forms), rng)
