"""Explain one answer in one document."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from docvxqa.core.errors import StudyError
from docvxqa.core.folders import shipped_run, study_root
from docvxqa.data.pages import Document, checked, open_document
from docvxqa.data.viewing import UNSURE, View
from docvxqa.explaining.explanation import BLANK, SEARCH_ALL, Explanation
from docvxqa.store.profiles import load_settings
from PIL import Image
from vxqa.example import as_words

MAX_QUESTION = 300  # characters
TURN = threading.Lock()  # neither pdfium, the OCR engine nor the loaded model can serve two threads at once


def run_of(profile: str) -> Path:
    if shipped_run(profile).exists():
        return shipped_run(profile)
    from docvxqa.study.plan import main_run  # slow to import

    return main_run((study_root() or Path()) / "outputs" / profile)


@lru_cache(maxsize=1)  # a slider asks for the same page again and again
def view_of(document: Document, number: int, may_turn: bool) -> View:
    return document.view(number, may_turn)


@contextmanager
def taking_turns() -> Iterator[None]:
    with TURN:
        yield


@taking_turns()
def explain(
    page: str | Path | Image.Image | Document,
    question: str,
    *,
    profile: str = "smolvlm",
    run: str | Path | None = None,
    page_number: int | None = 1,
    k: int | None = None,
    threshold: float | None = None,
    checkpoint: str | Path | None = None,
    words: Iterable[tuple[str, Sequence[float]]] | None = None,
) -> Explanation:
    """Answer a question about a page, find the boxes that the answer rests on, and answer again from them alone.

    `page` is an image, or the path of an image or a PDF. With `page_number=None` the page that fits the question best
    is found first. `profile` gives the threshold and k unless they are given, and the trained model unless `run` names
    a trained run's file or `checkpoint` the authors'. `words` are (text, box) pairs to use in place of the page's own.
    Raises `StudyError`, with a one-line message, for bad input.
    """
    question = " ".join(question.split())
    if not 0 < len(question) <= MAX_QUESTION:
        raise StudyError(f"The question has {len(question)} characters. Ask one of 1 to {MAX_QUESTION}.")
    if run and checkpoint:
        raise StudyError("Give either a run or a checkpoint.")
    given = {"evaluate.k": k, "explain.threshold": threshold, "checkpoint": checkpoint}
    profile = "paper-docvqa" if checkpoint and profile == "smolvlm" else profile  # whose reader the authors' fits
    settings = load_settings(profile, [f"{name}={value}" for name, value in given.items() if value is not None])
    document = (
        page if isinstance(page, Document) else None if isinstance(page, Image.Image) else open_document(Path(page))
    )
    count, notes = document.count() if document else 1, []
    if not (model := Path(checkpoint or run or run_of(profile))).is_file():
        raise StudyError(
            f"{model} does not exist. Choose a file from a stage's runs/ folder, or the authors' checkpoint."
        )

    if words is not None and count > 1 and page_number is None:
        raise StudyError("The given words are one page's. Name it with page_number.")
    if document and count > 1 and page_number is None:
        from docvxqa.explaining.searching import ranked_pages

        number, *others = ranked_pages(document, question, settings.prior)
        notes.append(f"Page {number} of {count} fits the question best, then {' and '.join(map(str, others[:2]))}.")
    else:
        number = 1 if page_number is None or not document else page_number
        if count > 1:
            notes.append(f"Only page {number} of {count} was read, and {count - 1} not. {SEARCH_ALL}")
    from docvxqa.explaining.reading import model_of, read  # imports torch, which takes seconds

    trained = model_of(model, settings)
    may_turn = words is None and not trained.reads_only_generated  # given boxes lie on the page as it is
    view = view_of(document, number, may_turn) if document else View(checked(page, "The page"), may_turn=may_turn)  # type: ignore[arg-type]
    asked = {"page_number": number, "file": document.name if document else "", "question": question}
    if np.ptp(np.asarray(view.original.convert("L"))) == 0 and words is None:
        return Explanation("", "", 0.0, [], False, " ".join([BLANK, *notes]), view.original.copy(), **asked)  # type: ignore[arg-type]
    if view.angle:
        turn = (view.angle + 180) % 360 - 180
        notes.append(f"The page was turned {'left' if turn > 0 else 'right'} by {abs(turn):.0f}°.")
    if words is None and not trained.reads_only_generated and view.is_doubtful:
        notes.append(UNSURE)
    reading = read(view.picture, view.words if words is None else as_words(words), question, trained)
    found = reading.explanation(settings.explain_threshold, settings.evaluate.k)
    note = " ".join([found.note, *notes]).strip()
    return replace(found, page=view.picture.copy(), angle=view.angle, note=note, **asked)  # type: ignore[arg-type]
