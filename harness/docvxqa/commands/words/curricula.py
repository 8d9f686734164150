"""The adapters that a profile's data can tune: what each starts from, practises on and is scored on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random

from docvxqa.commands.words import lessons, receipts
from docvxqa.commands.words.lessons import Lesson
from docvxqa.core.errors import StudyError
from docvxqa.core.settings import DataSettings, SetSettings
from docvxqa.data import cord
from docvxqa.data.catalogue import cord_folder, load_data
from docvxqa.data.splits import sample
from docvxqa.data.words import holds
from vxqa.example import Example

Exam = list[tuple[Lesson, Sequence[str]]]  # each with its accepted answers
EXAMINED = 160  # questions about receipts


@dataclass(frozen=True)
class Curriculum:
    name: str
    start: str | None  # another adapter
    rate: float
    lesson: Callable[[Random], Lesson]
    documents: list[str]
    metric: str
    exams: dict[str, Exam]  # the first decides whether it is shipped


def whole_pages(examples: Sequence[Example]) -> Exam:
    return [(Lesson(e.words or (), set(e.words or ()), e.question, e.gold), e.answers) for e in examples]


def answers_alone(examples: Sequence[Example]) -> Exam:
    shown = [{word for word in e.words or () if holds(e.answer_boxes[0], word)} for e in examples]
    return [(Lesson(e.words or (), own, e.question, e.gold), e.answers) for e, own in zip(examples, shown, strict=True)]


def whole(asked: Sequence[receipts.Asked]) -> Exam:
    return [(Lesson(one.words, set(one.words), one.question, one.text), [one.text]) for one in asked]


def forms_curriculum(settings: DataSettings) -> Curriculum:
    data = load_data(settings.model_copy(update={"sets": {"funsd": SetSettings()}}))  # whatever share the study takes
    papers = [lessons.from_paper(Random(f"validation {number}")) for number in range(len(data.validation))]
    exams: dict[str, Exam] = {
        "whole FUNSD validation pages": whole_pages(data.validation),
        "generated papers": [(paper, [paper.answer]) for paper in papers],
    }
    documents = sorted({f"funsd/{example.document_id}" for example in data.train})
    return Curriculum("words-adapter", None, 1.2e-3, partial(lessons.lesson, data.train), documents, "anls", exams)


def receipt_curricula(settings: DataSettings) -> list[Curriculum]:
    usable = [receipt for receipt in cord.read_receipts(cord_folder(settings)) if cord.facts(receipt)]
    tuning, held_out = ([receipt for receipt in usable if receipt.part == part] for part in ("tuning", "validation"))
    count, rng = min(EXAMINED, settings.questions or EXAMINED), Random("validation")
    asked = sample([example for receipt in held_out for example in cord.questions(receipt)], count, None)
    exams: dict[str, Exam] = {
        "whole validation receipts": whole_pages(asked),
        "their answers alone": answers_alone(asked),
        "what those receipts lack": whole([receipts.of_receipt(held_out, rng, True) for _ in asked[::2]]),
        "generated papers": whole([receipts.of_paper(rng, False) for _ in asked[::2]]),
    }
    documents = [f"cord/{receipt.name}" for receipt in tuning]
    practice = partial(receipts.lesson, tuning)
    return [
        Curriculum(name, "words-adapter", 8e-4, partial(practice, strict=strict), documents, "accuracy", exams)
        for name, strict in {"receipts-adapter": True, "receipts-lax-adapter": False}.items()
    ]


def curricula_of(settings: DataSettings) -> list[Curriculum]:
    if "cord" in settings.sets:
        return receipt_curricula(settings)
    if "funsd" in settings.sets:
        return [forms_curriculum(settings)]
    raise StudyError("Adapters are tuned on FUNSD or CORD-r. Give PROFILE=words DATA=<folder>, or PROFILE=receipts.")
