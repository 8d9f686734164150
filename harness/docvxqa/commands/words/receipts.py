"""What the two receipt adapters practise on: CORD-r's tuning part, with its digits shuffled, and generated papers.

The lax one always sees the evidence, so it learns to say any lone value. The strict one mostly sees masks that are
drawn by lot, and must give no answer where the answer is hidden or was never there.
"""

import string
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from docvxqa.commands.words.lessons import CASES, Lesson
from docvxqa.commands.words.papers import ASKS, FACTS, GOODS, random_paper
from docvxqa.data.cord import Receipt, facts
from docvxqa.data.lines import in_lines, words_in
from docvxqa.data.receipt_questions import PRICES, TOTALS
from vxqa.example import Word

PAPERS = 0.22  # their share of the lessons
LONG = 0.15  # the share of those that have many items
ABSENT = 0.1  # the share of strict lessons that ask what the page lacks
WHOLE = 0.25  # the share of lessons that hide nothing
BY_LOT = 0.6  # the share of the strict reader's masks that may hide the evidence
DISTINCT = ("due", "time", "customer", "cashier", "phone", "subtotal", "tax", "cash", "change")  # no other fact answers


@dataclass(frozen=True)
class Asked:
    words: Sequence[Word]
    question: str
    answer: Sequence[Word] = ()
    context: Sequence[Word] = ()
    text: str = ""  # of the answer


def of_receipt(receipts: Sequence[Receipt], rng: Random, absent: bool) -> Asked:
    receipt, case = rng.choice(receipts), rng.choice(CASES)
    digits = str.maketrans(string.digits, "0" + "".join(rng.sample(string.digits[1:], 9)))
    altered = {word: word._replace(text=case(word.text.translate(digits))) for word in receipt.page.shown}
    words = list(altered.values())
    if absent:
        lacking: list[Sequence[str]] = [wordings for kind, wordings in TOTALS.items() if not receipt.of_kind(kind)]
        others = [fact for fact in facts(rng.choice(receipts)) if fact.kind == "item"]
        printed = " ".join(word.text for word in receipt.page.shown).lower()
        lacking += [fact.wordings for fact in others[:2] if fact.name not in printed]
        return Asked(words, rng.choice(rng.choice(lacking)))
    fact = rng.choice(facts(receipt))
    fact = replace(fact, label=tuple(altered[word] for word in fact.label), value=altered[fact.value])
    return Asked(words, rng.choice(fact.wordings), [fact.value], fact.label, fact.value.text)


def of_paper(rng: Random, absent: bool) -> Asked:
    paper = random_paper(rng, most_items=30 if rng.random() < LONG else 6)
    words, phrases = paper.words()
    if absent:
        printed = " ".join(phrases).lower()
        names = [name for fact in DISTINCT if fact not in paper.facts for name in FACTS[fact][1].split("|")]
        names += [wording.format(item) for item in rng.sample(GOODS, 2) if item not in printed for wording in PRICES]
        name = rng.choice(names)
        return Asked(words, name if name.endswith("?") else rng.choice(ASKS).format(name))
    question, answer, (_, *labels) = rng.choice(paper.asked)
    by_phrase = list(zip(words, phrases, strict=True))
    said = [word for word, phrase in by_phrase if phrase.endswith(answer) and word.text in answer.split()]
    context = [word for word, phrase in by_phrase if any(phrase.startswith(label) for label in labels)]
    return Asked(words, question, said, context, answer)


def by_lot(words: Sequence[Word], rng: Random) -> set[Word]:
    """Whole lines, or single phrases."""
    lines, share = in_lines(words), rng.uniform(0.05, 0.9)
    pieces = [words_in([line]) for line in lines] if rng.random() < 0.5 else [p for line in lines for p in line]
    return {word for piece in pieces if rng.random() < share for word in piece}


def lesson(receipts: Sequence[Receipt], rng: Random, strict: bool) -> Lesson:
    absent = strict and rng.random() < ABSENT
    asked = of_paper(rng, absent) if rng.random() < PAPERS else of_receipt(receipts, rng, absent)
    shown = set(asked.words) if rng.random() < WHOLE else by_lot(asked.words, rng)
    if not strict or rng.random() >= BY_LOT:
        shown = (shown if rng.random() < 0.8 else set()) | {*asked.answer, *asked.context}
    is_shown = set(asked.answer) <= shown
    return Lesson(asked.words, shown, asked.question, asked.text if is_shown else "")
