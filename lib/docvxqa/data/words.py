"""A page's words and their boxes: from a transcript or a PDF's text layer, or else from tesseract."""

import io
import os
import shutil
import subprocess
from collections.abc import Callable, Iterable
from functools import lru_cache

import numpy as np
from docvxqa.core.errors import StudyError, first_line
from docvxqa.core.example import Example, Word
from docvxqa.core.grid import Box
from PIL import Image

OCR_PIXELS = 3_000_000  # tesseract misses small type, and is slow on large scans
OCR_SIDE = 30_000  # it reads no longer picture
WIDE_GAP = 3  # characters
Line = list[list[Word]]  # its phrases, which wide gaps part


def recognised(page: Image.Image) -> tuple[Word, ...]:
    if not shutil.which("tesseract"):
        raise StudyError("Reading a picture's words needs tesseract, which is not on PATH. Install it.")
    scale = min((OCR_PIXELS / (page.width * page.height)) ** 0.5, OCR_SIDE / max(page.size))
    size = max(1, round(scale * page.width)), max(1, round(scale * page.height))
    page.convert("L").resize(size).save(picture := io.BytesIO(), "PNG", compress_level=1)
    # Mode 11 looks for text anywhere; the default drops much of what stands in forms. With more threads than one,
    # tesseract takes many times longer on a busy machine.
    command, one_thread = ["tesseract", "stdin", "stdout", "--psm", "11", "tsv"], os.environ | {"OMP_THREAD_LIMIT": "1"}
    done = subprocess.run(command, input=picture.getvalue(), capture_output=True, env=one_thread)
    if done.returncode:
        raise StudyError(f"tesseract failed ({first_line(OSError(done.stderr.decode()))}). Check its installation.")
    words = []
    for *_, left, top, width, height, _, text in (line.split("\t") for line in done.stdout.decode().split("\n")[1:-1]):
        corners = np.array([int(left), int(top), int(left) + int(width), int(top) + int(height)]) / (size * 2)
        words += [Word(text.strip(), tuple(corners.tolist()))] * bool(text.strip())
    return tuple(words)


@lru_cache(maxsize=4096)
def words_on(load_page: Callable[[], Image.Image]) -> tuple[Word, ...]:
    """A source of pages may know its own words, as a PDF does."""
    return getattr(load_page, "words", tuple)() or recognised(load_page())


def words_of(example: Example) -> tuple[Word, ...]:
    return words_on(example.load_page) if example.words is None else example.words


def in_lines(words: Iterable[Word]) -> list[Line]:
    """Reading order, from the boxes alone. A line follows its last word, so that it survives a skewed scan."""
    ordered = sorted(words, key=lambda word: (word.box, word.text))
    if not ordered:
        return []
    height = np.median([y1 - y0 for _, (_, y0, _, y1) in ordered])
    gap = WIDE_GAP * np.median([(x1 - x0) / len(text) for text, (x0, _, x1, _) in ordered])

    def middle(word: Word) -> float:
        return (word.box[1] + word.box[3]) / 2

    lines: list[Line] = []
    for word in ordered:
        line = min(lines, key=lambda line: abs(middle(line[-1][-1]) - middle(word)), default=None)  # noqa: B023
        if line is None or abs(middle(line[-1][-1]) - middle(word)) > 0.65 * height:
            lines.append([[word]])
        elif word.box[0] - line[-1][-1].box[2] > gap:
            line.append([word])
        else:
            line[-1].append(word)
    return sorted(lines, key=lambda line: np.mean([middle(word) for phrase in line for word in phrase]))


def holds(box: Box, word: Word) -> bool:
    """By the word's centre."""
    x0, y0, x1, y1 = word.box
    return box[0] <= (x0 + x1) / 2 <= box[2] and box[1] <= (y0 + y1) / 2 <= box[3]
