"""A page as a reader should meet it: upright, level, and with the words that a viewer can see."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from docvxqa.data.ocr import SURE, readings, turn_needed
from docvxqa.data.text_layer import cut
from PIL import Image
from scipy import ndimage
from vxqa.example import Word

UNSURE = "Much of the page was not read surely. It may be blurred, a picture, or in a script that the OCR lacks."
RULE_LENGTH = 45  # pixels. A straight stroke that is longer belongs to no letter of ordinary size


def paper_colour(picture: Image.Image) -> tuple[int, ...]:
    return tuple(np.median(np.asarray(picture)[::8, ::8].reshape(-1, 3), axis=0).astype(int).tolist())


def turned(picture: Image.Image, angle: float) -> Image.Image:
    if not angle:
        return picture
    return picture.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=paper_colour(picture))


def turned_words(words: Sequence[Word], size: tuple[int, int], angle: float, new_size: tuple[int, int]) -> list[Word]:
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    moved = []
    for text, (x0, y0, x1, y1) in words:
        corners = (np.array([(x0, y0), (x1, y0), (x0, y1), (x1, y1)]) - 0.5) * size @ [[cos, -sin], [sin, cos]]
        corners = corners / new_size + 0.5
        moved.append(Word(text, (*corners.min(0).tolist(), *corners.max(0).tolist())))
    return moved


def painted_out(picture: Image.Image, words: Sequence[Word]) -> Image.Image:
    """Each word in the colour that surrounds it."""
    pixels = np.array(picture)
    for word in words:
        if (part := pixels[cut(np.multiply(word.box, picture.size * 2), grow=1)]).size:
            corners = part[[0, 0, -1, -1], [0, -1, 0, -1]]
            part[:] = np.sort(corners, axis=0)[2]
    return Image.fromarray(pixels)


def count_marks(picture: Image.Image) -> int:
    """Of those that could be letters. Rules, frames and plain fills have none."""
    grey = np.asarray(picture.convert("L"), np.int16)
    marks = np.zeros(grey.shape, bool)
    for axis in (0, 1):
        edges = np.abs(grey - np.roll(grey, 2, axis)) > 40
        straight = ndimage.minimum_filter1d(edges, RULE_LENGTH, 1 - axis)
        marks |= edges & ~ndimage.maximum_filter1d(straight, RULE_LENGTH + 8, 1 - axis)
    boxes = ndimage.find_objects(ndimage.label(marks, np.ones((3, 3)))[0])
    sizes = [sorted(side.stop - side.start for side in box) for box in boxes]
    return sum(narrow > 4 and long > 8 for narrow, long in sizes)


@dataclass(frozen=True)
class View:
    """Each part is worked out when it is first asked for, since OCR takes seconds."""

    original: Image.Image
    known: Sequence[Word] = ()  # from a text layer, on the original
    known_turn: float = 0.0
    may_turn: bool = True

    @cached_property
    def rest(self) -> Image.Image:
        """What the known words do not account for: a scan, a pasted picture, a filled-in field."""
        return painted_out(self.original, self.known) if self.known else self.original

    @cached_property
    def marks(self) -> int:
        return count_marks(self.rest)

    @cached_property
    def angle(self) -> float:
        """By whichever has more letters, so that a stamp does not speak for its scan."""
        if not self.may_turn:
            return 0.0
        is_mostly_known = self.known and sum(len(word.text) for word in self.known) >= self.marks
        return self.known_turn if is_mostly_known else turn_needed(self.rest)

    @cached_property
    def picture(self) -> Image.Image:
        return turned(self.original, self.angle)

    @cached_property
    def read_by_ocr(self) -> list[tuple[Word, float]]:
        return readings(turned(self.rest, self.angle)) if not self.known or self.marks else []

    @cached_property
    def words(self) -> tuple[Word, ...]:
        known = turned_words(self.known, self.original.size, self.angle, self.picture.size)
        return (*known, *(word for word, _ in self.read_by_ocr))

    @cached_property
    def is_doubtful(self) -> bool:
        """By the marks that no sure word covers, since OCR skips the letters that it lacks, and is sure of the rest."""
        if not self.marks:
            return False
        rest, sure = turned(self.rest, self.angle), [word for word, sureness in self.read_by_ocr if sureness > SURE]
        return count_marks(painted_out(rest, sure)) > (self.marks + sum(len(word.text) for word in self.known)) / 3
