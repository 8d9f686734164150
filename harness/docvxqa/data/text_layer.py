"""The words of a PDF's text layer that its picture bears out.

A text layer has exact spelling and costs nothing to read, but it need not be what a viewer sees. A letter counts only
if it changes the picture, a word only if no other lies on it, and a font only if OCR reads some of it alike.
"""

import ctypes
import math
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pypdfium2
from docvxqa.data.ocr import SURE, read_line, remembered
from PIL import Image, ImageChops
from pypdfium2 import raw
from rapidfuzz.distance import Levenshtein
from vxqa.example import Word

FINE = 100_000  # steps along each side, in which pdfium gives places
HYPHENS = {0x2: "-", 0xAD: "-", 0xFFFE: "-"}  # soft ones, as pdfium gives them. One that is not drawn is dropped
CONTRAST = 24  # of 255, by which a letter must change some pixel
RAISED = 0.15  # of a letter's height, by which a footnote's mark stands above the line
SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
SAMPLES = 2  # words of each font that are read from the picture


@dataclass(frozen=True)
class Run:
    """Letters that stand together. The box is in pixels."""

    text: str
    box: np.ndarray
    letters: np.ndarray  # the box of each letter's ink
    fonts: tuple[int, ...]  # of each letter
    turn: int  # degrees against the clock that would make it upright
    follows_space: bool  # a typed one, and not only a gap


def without_text(page: pypdfium2.PdfPage, scale: float) -> Image.Image:
    """This changes the page in memory, so it comes last."""
    for part in page.get_objects([raw.FPDF_PAGEOBJ_TEXT], max_depth=30):
        raw.FPDFTextObj_SetTextRenderMode(part, raw.FPDF_TEXTRENDERMODE_INVISIBLE)
    return page.render(scale=scale).to_pil().convert("RGB")


def to_pixels(page: pypdfium2.PdfPage, size: tuple[int, int]) -> np.ndarray:
    """The matrix from the page's own places, with a 1 appended, to its picture, which may be cropped and turned."""
    left, bottom, right, top = page.get_bbox()
    own = [(left, bottom, 1), (right, bottom, 1), (left, top, 1)]
    shown = []
    for x, y, _ in own:
        across, down = ctypes.c_int(), ctypes.c_int()
        raw.FPDF_PageToDevice(page, 0, 0, FINE, FINE, 0, x, y, across, down)
        shown.append((across.value / FINE * size[0], down.value / FINE * size[1]))
    return np.linalg.solve(own, shown)


def cut(box: np.ndarray, grow: int = 0) -> tuple[slice, slice]:
    x0, y0, x1, y1 = (max(0, edge) for edge in (*(np.floor(box[:2]) - grow), *(np.ceil(box[2:]) + grow)))
    return slice(int(y0), int(y1)), slice(int(x0), int(x1))


def are_drawn(change: np.ndarray, inks: np.ndarray) -> np.ndarray:
    """Each letter must show along all four of its edges, or a tip that a box leaves free would give it away."""
    sums = np.pad(change.cumsum(0, dtype=np.int32).cumsum(1), ((1, 0), (1, 0)))
    outer = np.hstack([np.floor(inks[:, :2]), np.ceil(inks[:, 2:])])
    depths = np.ceil(2 + 0.2 * (inks[:, 2:] - inks[:, :2]))
    drawn = np.ones(len(inks), bool)
    for axis in (0, 1):
        near, far = outer.copy(), outer.copy()
        near[:, axis + 2] = np.minimum(outer[:, axis] + depths[:, axis], outer[:, axis + 2])
        far[:, axis] = np.maximum(outer[:, axis + 2] - depths[:, axis], outer[:, axis])
        for strips in (near, far):
            x0, y0, x1, y1 = strips.clip(0, change.shape[::-1] * 2).astype(int).T
            drawn &= sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0] > 0
    return drawn


def around(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[:, :2].min(0), boxes[:, 2:].max(0)])


def overlapping(boxes: np.ndarray, share: float) -> np.ndarray:
    """For each pair, whether it shares more than this much of the smaller box."""
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    sides = np.minimum(boxes[:, None, 2:], boxes[:, 2:]) - np.maximum(boxes[:, None, :2], boxes[:, :2])
    return sides.clip(min=0).prod(-1) > share * np.minimum.outer(areas, areas)


def font_of(text: pypdfium2.PdfTextPage, index: int) -> int:
    return ctypes.cast(raw.FPDFTextObj_GetFont(raw.FPDFText_GetTextObject(text, index)), ctypes.c_void_p).value or 0


def rise(text: pypdfium2.PdfTextPage, index: int) -> float:
    """How far a letter's baseline lies above that of the letter before it, in heights of that one."""
    x0, y0, x1, y1 = (ctypes.c_double() for _ in range(4))
    raw.FPDFText_GetCharOrigin(text, index - 1, x0, y0)
    raw.FPDFText_GetCharOrigin(text, index, x1, y1)
    angle = raw.FPDFText_GetCharAngle(text, index - 1)  # with the clock
    left, bottom, right, top = text.get_charbox(index - 1, loose=True)
    height = abs((top - bottom) * math.cos(angle)) + abs((right - left) * math.sin(angle))
    return ((y1.value - y0.value) * math.cos(angle) + (x1.value - x0.value) * math.sin(angle)) / (height or 1)


def letter_groups(text: pypdfium2.PdfTextPage, letters: Sequence[str], drawn: np.ndarray) -> Iterator[list[int]]:
    """A space ends a word. So does a letter that is hidden, or a step to another baseline."""
    members: list[int] = []
    for i, letter in enumerate(letters):
        shows = drawn[i] and not letter.isspace() and unicodedata.category(letter) != "Cf"
        if members and (not shows or abs(rise(text, i)) > RAISED):
            yield members
            members = []
        if shows:
            members.append(i)
    if members:
        yield members


def drawn_runs(page: pypdfium2.PdfPage, picture: Image.Image, scale: float) -> Iterator[Run]:
    text = page.get_textpage()
    count = text.count_chars()
    if not count:
        return
    matrix = to_pixels(page, picture.size)
    boxes = np.array([[text.get_charbox(i, loose=loose) for loose in (False, True)] for i in range(count)])
    corners = boxes.reshape(count, 2, 2, 2) @ matrix[:2] + matrix[2]
    tight, loose = np.concatenate([corners.min(2), corners.max(2)], axis=-1).transpose(1, 0, 2)
    codes = [min(raw.FPDFText_GetUnicode(text, i), sys.maxunicode) for i in range(count)]
    bands = ImageChops.difference(picture, without_text(page, scale)).split()
    drawn = are_drawn(np.maximum.reduce([np.asarray(band) for band in bands]) > CONTRAST, tight)
    letters = [HYPHENS.get(code, chr(code)) for code in codes]
    for members in letter_groups(text, letters, drawn):
        first = members[0]
        angle = math.degrees(raw.FPDFText_GetCharAngle(text, first)) + page.get_rotation()
        after_space = first > 0 and letters[first - 1].isspace() and not raw.FPDFText_IsGenerated(text, first - 1)
        word, fonts = "".join(letters[i] for i in members), tuple(font_of(text, i) for i in members)
        if first and drawn[first - 1] and not letters[first - 1].isspace() and rise(text, first) > RAISED:
            word = word.translate(SUPERSCRIPTS)
        if word.isprintable() and "\ufffd" not in word:  # else a drawn sign has no known meaning, and OCR reads it all
            yield Run(word, around(loose[members]), tight[members], fonts, 90 * round(angle / 90) % 360, after_space)


def is_ligature(run: Run, first: int, second: int) -> bool:
    """Its letters share one shape, and so one box."""
    return run.text[first : second + 1].isalpha() and bool(
        (run.letters[first : second + 1] == run.letters[first]).all()
    )


def apart(runs: Sequence[Run]) -> list[Run]:
    """A word that is printed twice, for boldness, counts once. Of two that differ one is hidden, so OCR decides."""
    on_each = overlapping(np.array([around(run.letters) for run in runs]).reshape(-1, 4), 0.25)
    kept = []
    for i, run in enumerate(runs):
        on_it = np.flatnonzero(on_each[i]).tolist()
        is_first_copy = all(runs[other].text == run.text and other >= i for other in on_it)
        # pdfium drops the letters that two such words share, and strings the others together.
        piled = np.argwhere(np.triu(overlapping(run.letters, 0.6), 1))
        if is_first_copy and all(is_ligature(run, *pair) for pair in piled):
            kept.append(run)
    return kept


def gap_between(first: Run, second: Run) -> float:
    """In heights of a line. Infinite unless both are single letters of one line."""
    along = int(first.turn in (90, 270))
    height = first.box[3 - along] - first.box[1 - along]
    if len(first.text) > 1 or len(second.text) > 1 or abs(first.box[1 - along] - second.box[1 - along]) > height / 4:
        return math.inf
    return max(second.box[along] - first.box[along + 2], first.box[along] - second.box[along + 2]) / max(height, 1)


def with_spaced_letters_joined(runs: Sequence[Run]) -> Iterator[Run]:
    """Three or more single letters in a row are a heading that is set wide. Its words stand further apart still."""
    gaps = np.array([math.inf, *map(gap_between, runs, runs[1:])])
    for row in np.split(np.arange(len(runs)), np.flatnonzero(gaps > 1.2)[1:]) if runs else ():
        typed = [runs[i].follows_space for i in row[1:]]
        if len(row) < 3 or (all(typed) and not all(runs[i].text.isalpha() for i in row)):
            yield from (runs[i] for i in row)
            continue
        usual = np.median(gaps[row[1:]])
        for word in np.split(row, 1 + np.flatnonzero(gaps[row[1:]] > usual + 0.12)):
            box = around(np.array([runs[i].box for i in word]))
            fonts = tuple(runs[i].fonts[0] for i in word)
            yield replace(runs[word[0]], text="".join(runs[i].text for i in word), box=box, fonts=fonts)


def plain(text: str) -> str:
    """Without what OCR often misses: case, accents and spaces."""
    return "".join(
        c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c) and c != " "
    )


def is_misread(run: Run, font: int, picture: Image.Image) -> bool:
    """Whether OCR is sure of the word, and sees other letters where it has this font's."""
    rows, cols = cut(run.box, grow=2)
    strip = picture.crop((cols.start, rows.start, cols.stop, rows.stop)).rotate(run.turn, expand=True)
    seen, sureness = remembered(read_line, strip)
    coded = [(letter, own) for char, own in zip(run.text, run.fonts, strict=True) for letter in plain(char)]
    blocks = Levenshtein.opcodes("".join(letter for letter, _ in coded), plain(seen)).as_matching_blocks()
    agreed = {place for block in blocks for place in range(block.a, block.a + block.size)}
    # OCR knows too few signs to be believed on any but ASCII's.
    asked = [i in agreed for i, (c, own) in enumerate(coded) if own == font and (c.isascii() or c.isalpha())]
    # It skips the letters of a script that it lacks, and is sure of the rest, or of Latin ones that look alike.
    is_sure = sureness > SURE if is_latin(run) else sureness > 0.97 and len(plain(seen)) > 0.7 * len(coded)
    return is_sure and sum(asked) < 0.6 * len(asked)


def is_latin(run: Run) -> bool:
    return all(ord(letter) < 0x250 for letter in plain(run.text) if letter.isalpha())


def is_garbled(font: int, runs: Sequence[Run], picture: Image.Image) -> bool:
    """In another script than Latin, one misread word is not enough."""
    samples = sorted(runs, key=lambda run: -min(run.fonts.count(font), 12))[:SAMPLES]
    misread = [run for run in samples if is_misread(run, font, picture)]
    return any(map(is_latin, misread)) or len(misread) == len(samples)


def in_sound_fonts(runs: Sequence[Run], picture: Image.Image) -> list[Run]:
    by_font = defaultdict(list)
    for run in runs:
        for font in set(run.fonts):
            by_font[font].append(run)
    garbled = {font for font, own in by_font.items() if is_garbled(font, own, picture)}
    return [run for run in runs if garbled.isdisjoint(run.fonts)]


def visible_words(page: pypdfium2.PdfPage, picture: Image.Image, scale: float) -> tuple[list[Word], int]:
    """The words, and the turn that makes most of them upright."""
    runs = in_sound_fonts(list(with_spaced_letters_joined(apart(list(drawn_runs(page, picture, scale))))), picture)
    turns = Counter(run.turn for run in runs for _ in run.text)
    words = [
        Word(unicodedata.normalize("NFC", run.text), tuple((run.box / (picture.size * 2)).tolist())) for run in runs
    ]
    return words, max(turns, key=turns.__getitem__, default=0)
