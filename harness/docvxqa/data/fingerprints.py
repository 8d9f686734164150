"""A name for some questions, which changes when anything about them does."""

import hashlib
import weakref
from collections.abc import Sequence
from pathlib import Path

from docvxqa.data.docvqa import TablePage
from docvxqa.data.drawn import DrawnPage
from docvxqa.data.generated import GeneratedPage
from docvxqa.data.pages import PageFile
from docvxqa.store.contents import content_hash
from docvxqa.store.files import fingerprint
from docvxqa.store.user_code import blaming
from vxqa.example import Example

loaded_page_hashes: dict[int, str] = {}  # by question, for as long as it exists


def loaded_page_hash(example: Example) -> str:
    """A user's loader may do anything, so it is called. A picture that is not yet decoded is known by its file."""
    with blaming(f"Loading the page of question {example.key}"):
        page = example.load_page()
        if getattr(page, "tile", None) and getattr(page, "filename", None):
            return f"{content_hash(Path(page.filename))} {page.tell()} {page.size}"  # type: ignore[attr-defined]
        return fingerprint(page.mode, page.size, page.getpalette(), hashlib.sha256(page.tobytes()).hexdigest())


def page_hash(example: Example) -> str:
    load = example.load_page
    if isinstance(load, PageFile):
        return f"{content_hash(load.path)} {load.number}"
    if isinstance(load, TablePage):
        return load.content_hash()
    if isinstance(load, GeneratedPage | DrawnPage):
        return repr(load)
    if id(example) not in loaded_page_hashes:
        loaded_page_hashes[id(example)] = loaded_page_hash(example)
        weakref.finalize(example, loaded_page_hashes.pop, id(example))
    return loaded_page_hashes[id(example)]


def examples_fingerprint(examples: Sequence[Example]) -> str:
    """Questions share pages and transcripts, and each of those is hashed once."""
    pages: dict[object, str] = {}
    transcripts: dict[int, str] = {}
    lines = []
    for e in examples:
        page = e.load_page if isinstance(e.load_page, PageFile) else (e.dataset, e.page_id)
        if page not in pages:
            pages[page] = page_hash(e)
        if id(e.words) not in transcripts:
            transcripts[id(e.words)] = fingerprint(repr(e.words))
        boxes = repr((e.answer_boxes, e.context_boxes, e.value_boxes, e.label_boxes))
        names = (e.key, e.document_id, e.page_id)
        lines.append((*names, e.question, sorted(e.answers), boxes, pages[page], transcripts[id(e.words)]))
    return fingerprint(lines)
