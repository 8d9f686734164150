"""Generated receipts as a source of questions, on pages that may be shown. No adapter was tuned on these."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

import numpy as np
from docvxqa.commands.words.receipts import of_paper
from docvxqa.data.drawn import DrawnPage
from docvxqa.store.profiles import load_settings
from docvxqa.study.plan import Plan
from docvxqa.study.study import Study
from vxqa.example import Example, Word

SOURCE = "docvxqa.commands.generated_receipts:generated"
COUNT = 60  # in each split
PIXELS = np.array([200 * 10, 80 * 26])  # of the sheet on which a paper's words are laid out
MARGIN = 40  # pixels


def question(name: str) -> Example:
    asked = of_paper(Random(name), absent=False)
    size = np.max([word.box[2:] for word in asked.words], axis=0) * PIXELS + 2 * MARGIN

    def placed(words: Sequence[Word]) -> tuple[Word, ...]:
        corners = [(np.reshape(word.box, (2, 2)) * PIXELS + MARGIN) / size for word in words]
        return tuple(Word(w.text, tuple(box.ravel().round(5).tolist())) for w, box in zip(words, corners, strict=True))

    page = DrawnPage(placed(asked.words), (int(size[0]), int(size[1])))
    answer, context = (tuple(word.box for word in placed(words)) for words in (asked.answer, asked.context))
    return Example(
        "generated", name, name, name, asked.question, (asked.text,), page, answer, context, words=page.shown
    )


def generated(split: str) -> Iterator[Example]:
    return (question(f"{split}-{number}") for number in range(COUNT))


def shipped_model_on_them(plan: Plan, count: int, scratch: Path, given: Sequence[str] = ()) -> Study:
    """In fp32, as `explain` runs it."""
    others = [f"data.sets.{name}=null" for name in plan.settings.data.sets]
    overrides = [*given, "run=shipped", "reader.bf16=false", f"data.sets.{SOURCE}.test={count}", *others]
    return Study(Plan(load_settings(plan.settings.profile, overrides), plan.root, scratch), "priors")
