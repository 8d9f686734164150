"""Reading order, from the words' boxes alone."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np
from bidi import get_base_level, get_display
from vxqa.example import Word

WIDE_GAP = 3  # characters
GUTTER = 1.5  # characters: the least that parts two columns
PROSE_LINES = 4  # a column has at least these, of at least as many words
LEFTWARD, RIGHTWARD = 0x10800, 0x4E00  # the starts of long runs of letters that are written each way
Line = list[list[Word]]  # its phrases, which wide gaps part


def letter_width(words: Sequence[Word]) -> float:
    return float(np.median([(x1 - x0) / max(len(text), 1) for text, (x0, _, x1, _) in words]))


def words_in(lines: Iterable[Line]) -> list[Word]:
    return [word for line in lines for phrase in line for word in phrase]


def across_the_page(words: Iterable[Word]) -> list[Line]:
    """A line follows its last word, so that it survives a skewed scan."""
    ordered = sorted(words, key=lambda word: (word.box, word.text))
    if not ordered:
        return []
    height = np.median([y1 - y0 for _, (_, y0, _, y1) in ordered])
    gap = WIDE_GAP * letter_width(ordered)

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
    return sorted(lines, key=lambda line: np.mean([middle(word) for word in words_in([line])]))


def is_prose(words: Sequence[Word]) -> bool:
    """Running text fills its lines and is mostly in lower case. Neither a form's labels nor its values do both."""
    if len(words) < PROSE_LINES**2 or np.mean([word.text[:1].islower() for word in words]) < 0.5:
        return False
    lines = [words_in([line]) for line in across_the_page(words)]
    widths = np.array([line[-1].box[2] - line[0].box[0] for line in lines])
    is_full = (widths > 0.75 * widths.max()) & [len(line) >= PROSE_LINES for line in lines]
    runs_on = np.mean([line[0].text[:1].islower() for line in lines])  # as a list of questions or items does not
    return bool(is_full.sum() >= max(PROSE_LINES - 1, len(lines) / 2) and runs_on > 0.3)


def gutters(lines: Sequence[Line]) -> Iterator[tuple[int, int, float]]:
    """Each stretch of lines that leaves a strip free, with the strip's middle. The longest come first."""
    words = words_in(lines)
    half = GUTTER * letter_width(words) / 2
    places = np.linspace(min(word.box[0] for word in words), max(word.box[2] for word in words), 200)[30:-30]
    edges = [np.array([word.box for word in words_in([line])]) for line in lines]
    free = [~((own[:, :1] - half < places) & (places < own[:, 2:3] + half)).any(0) for own in edges]
    steps = np.diff(np.pad(np.transpose(free), ((0, 0), (1, 1))).astype(int))
    (strips, starts), (_, ends) = np.nonzero(steps > 0), np.nonzero(steps < 0)
    found = {(start, end): places[strip] for strip, start, end in zip(strips, starts, ends, strict=True)}
    for start, end in sorted(found, key=lambda stretch: stretch[0] - stretch[1]):
        if end - start >= PROSE_LINES:
            yield int(start), int(end), found[start, end]


def in_columns(lines: list[Line]) -> list[Line]:
    lower_case = sum(word.text[:1].islower() for word in words_in(lines))
    for start, end, middle in gutters(lines) if lower_case >= PROSE_LINES**2 else ():
        words = words_in(lines[start:end])
        left = [word for word in words if word.box[0] < middle]
        right = [word for word in words if word.box[0] >= middle]
        if is_prose(left) and is_prose(right):
            parts = (lines[:start], across_the_page(left), across_the_page(right), lines[end:])
            return [line for part in parts for line in in_columns(part)]
    return lines


def in_reading_order(line: Line) -> Line:
    """Of a line that is in order from left to right. Unicode's algorithm orders one letter for each word."""
    placed = [(number, word) for number, phrase in enumerate(line) for word in phrase]
    leftward = {i: get_base_level(w.text) == 1 for i, (_, w) in enumerate(placed) if any(map(str.isalpha, w.text))}
    if not any(leftward.values()):
        return line
    is_leftward = 2 * sum(leftward.values()) >= len(leftward)  # a word without letters goes with its line
    stand_ins = {chr((LEFTWARD if leftward.get(i, is_leftward) else RIGHTWARD) + i): p for i, p in enumerate(placed)}
    ordered = map(stand_ins.__getitem__, str(get_display("".join(stand_ins), base_dir="R" if is_leftward else "L")))
    return [[word for _, word in phrase] for _, phrase in groupby(ordered, key=lambda pair: pair[0])]


def in_lines(words: Iterable[Word]) -> list[Line]:
    """Columns of prose are read one after the other. All else is read across, so a label stays with its value."""
    return list(map(in_reading_order, in_columns(across_the_page(words))))
