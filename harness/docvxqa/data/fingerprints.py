"""Names for pages and questions, which change when anything about them does."""

from collections.abc import Sequence
from pathlib import Path

import xxhash
from docvxqa.data.docvqa import TablePage
from docvxqa.data.drawn import DrawnPage
from docvxqa.data.pages import PageFile
from docvxqa.store.contents import content_hash
from docvxqa.store.files import fingerprint
from docvxqa.store.user_code import blaming
from vxqa.example import Example


def picture_hash(example: Example) -> str:
    """A loader may do anything, so it is called. A picture that is not yet decoded is known by its file."""
    load = example.load_page
    if isinstance(load, PageFile):
        return f"{content_hash(load.path)} {load.number} {load.may_turn}"
    if isinstance(load, TablePage):
        return load.content_hash()
    if isinstance(load, DrawnPage):
        return repr(load)
    with blaming(f"Loading the page of question {example.key}"):
        page = load()
        if getattr(page, "tile", None) and getattr(page, "filename", None):
            return f"{content_hash(Path(page.filename))} {page.tell()} {page.size}"  # type: ignore[attr-defined]
        return f"{page.mode} {page.size} {page.getpalette()} {xxhash.xxh3_128_hexdigest(page.tobytes())}"


def page_hash(example: Example) -> str:
    return xxhash.xxh3_128_hexdigest(f"{picture_hash(example)} {example.words}".encode())


def examples_fingerprint(examples: Sequence[Example]) -> str:
    lines = []
    for e in examples:
        boxes = [e.answer_boxes, e.context_boxes, e.value_boxes, e.label_boxes]
        lines.append([e.key, e.document_id, e.question, sorted(e.answers), boxes, page_hash(e)])
    return fingerprint(lines)
