"""A question's words and their boxes: from its transcript, from its page's own source, or else by OCR."""

from collections.abc import Callable
from functools import lru_cache

from docvxqa.data.ocr import recognised
from docvxqa.data.pages import PageFile
from docvxqa.store.contents import content_hash
from PIL import Image
from vxqa.example import Example, Word
from vxqa.grid import Box


def words_of(example: Example) -> tuple[Word, ...]:
    if example.words is not None:
        return example.words
    load = example.load_page
    return words_on(load, content_hash(load.path) if isinstance(load, PageFile) else "")


@lru_cache(maxsize=4096)
def words_on(load_page: Callable[[], Image.Image], content: str) -> tuple[Word, ...]:
    """A source of pages may know its own words, as a file does."""
    return load_page.words() if hasattr(load_page, "words") else recognised(load_page())


def holds(box: Box, word: Word) -> bool:
    """By the word's centre."""
    x0, y0, x1, y1 = word.box
    return box[0] <= (x0 + x1) / 2 <= box[2] and box[1] <= (y0 + y1) / 2 <= box[3]
