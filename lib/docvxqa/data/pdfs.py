"""A PDF page's picture and its text layer."""

import ctypes
import re
import sys
from collections.abc import Sequence

import numpy as np
import pypdfium2
from docvxqa.core.example import Word
from PIL import Image

DPI = 150
TOO_SMALL, SUITABLE = 700, 1650  # pixels along a page; the second is a letter's height at that resolution
FINE = 100_000  # steps along each side, in which pdfium gives places


def drawn(page: pypdfium2.PdfPage, most_pixels: int) -> Image.Image:
    """Some files' units are not points, so a page that would come out tiny or huge is drawn at a letter's size."""
    width, height = (side * DPI / 72 for side in page.get_size())
    longest = wanted = max(width, height)
    if width * height > most_pixels:
        wanted = 2 * SUITABLE
    elif longest < TOO_SMALL:  # a scan gains nothing from more pixels than it has
        parts = list(page.get_objects())
        own = [max(part.get_px_size()) if isinstance(part, pypdfium2.PdfImage) else SUITABLE for part in parts]
        wanted = max(longest, min(max(own, default=0), 2 * SUITABLE))
    return page.render(scale=DPI / 72 * wanted / longest).to_pil().convert("RGB")


def text_layer(page: pypdfium2.PdfPage) -> tuple[Word, ...]:
    def placed(x: float, y: float) -> tuple[float, float]:
        """As shares of the page as it is shown, which may be cropped and turned."""
        across, down = ctypes.c_int(), ctypes.c_int()
        pypdfium2.raw.FPDF_PageToDevice(page, 0, 0, FINE, FINE, 0, x, y, across, down)
        return across.value / FINE, down.value / FINE

    text, words = page.get_textpage(), []
    codes = (pypdfium2.raw.FPDFText_GetUnicode(text, index) for index in range(text.count_chars()))
    letters = "".join(letter if (letter := chr(min(code, sys.maxunicode))).isprintable() else " " for code in codes)
    for word in re.finditer(r"\S+", letters):
        boxes = [text.get_charbox(index, loose=True) for index in range(*word.span())]
        corners = np.array([placed(*box[:2]) for box in boxes] + [placed(*box[2:]) for box in boxes])
        (x0, y0), (x1, y1) = corners.min(0).tolist(), corners.max(0).tolist()
        if x0 < 1 and y0 < 1 and x1 > 0 and y1 > 0:
            words.append(Word(word[0], (x0, y0, x1, y1)))
    return tuple(words)


def is_scan_with_a_stamp(page: pypdfium2.PdfPage, words: Sequence[Word]) -> bool:
    """Whether a picture fills much of the page and the text layer has only a few words, such as a page number."""
    bounds = [part.get_bounds() for part in page.get_objects() if isinstance(part, pypdfium2.PdfImage)]
    pictured = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return len(words) < 20 and pictured > page.get_width() * page.get_height() / 3
