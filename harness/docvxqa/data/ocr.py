"""What RapidOCR sees in a picture: its words, and the angle at which they stand. Its models come inside its wheel."""

import hashlib
import json
import math
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from docvxqa.core.errors import StudyError, first_line
from docvxqa.store.code import code_hash
from docvxqa.store.files import fingerprint, write_text
from PIL import Image, ImageChops
from vxqa.example import Word

PIXELS = 600_000, 3_000_000  # it misses type that is too small, and is slow on large scans
ANGLE_PIXELS = 500_000  # enough to see lines, if not to read them
LONGEST_SIDE = 20_000
LEAST_TILT = 0.7  # degrees. Less does no harm, and turning blurs a page
SURE = 0.8  # the confidence above which a reading is believed against other evidence
IN_MEMORY = 512

memory: dict[str, Any] = {}
folders: list[Path] = []  # a study names one in its cache. `explain` names none, and leaves no words on disk


class OcrFailure(StudyError):
    """It says nothing about the page, so no page is noted as unreadable for it."""


@cache
def engine_of(process: int) -> Any:
    """One for each process, since its threads do not survive a fork."""
    import torch
    from rapidocr import RapidOCR  # slow to import

    settings = {"Global.log_level": "critical", "Global.max_side_len": LONGEST_SIDE, "Det.limit_side_len": 32}
    settings |= {"Det.max_candidates": 100_000}  # by default it drops all lines but 1,000, and says nothing
    return RapidOCR(params=settings | {"EngineConfig.onnxruntime.intra_op_num_threads": torch.get_num_threads()})


def run(picture: Image.Image, find: bool, read: bool) -> Any:
    """Its own turning of single lines stays off: it flips sound ones, and a page is upright before it is read."""
    return engine_of(os.getpid())(picture, use_det=find, use_cls=False, use_rec=read, return_word_box=find and read)


@cache
def engine_name() -> str:
    return fingerprint(version("rapidocr"), code_hash(__name__))


def remembered(compute: Callable[[Image.Image], Any], picture: Image.Image) -> Any:
    """By the picture's content."""
    key = fingerprint(engine_name(), compute.__name__, picture.size, hashlib.sha256(picture.tobytes()).hexdigest())
    paths = [folder / f"{key}.json" for folder in folders]
    for path in paths if key not in memory else ():
        with suppress(OSError, ValueError):
            memory[key] = json.loads(path.read_bytes())
    if key not in memory:
        try:
            memory[key] = compute(picture)
            for path in paths:
                write_text(path, json.dumps(memory[key]))
        except Exception as error:  # onnxruntime and OpenCV raise types of their own
            cause = f"{type(error).__name__}: {first_line(error)}"
            raise OcrFailure(f"OCR failed ({cause}). Check the free memory and disk space, and run again.") from error
    found = memory[key]
    if len(memory) > IN_MEMORY:
        del memory[next(iter(memory))]
    return found


def scaled(page: Image.Image, fewest: int, most: int) -> Image.Image:
    pixels = page.width * page.height
    scale = min(math.sqrt(np.clip(pixels, fewest, most) / pixels), LONGEST_SIDE / max(page.size))
    return page.convert("RGB").resize([max(1, round(scale * side)) for side in page.size], Image.Resampling.LANCZOS)


def words_in(picture: Image.Image) -> list[tuple[str, list[float], float]]:
    """Its pieces are words in plain English and single letters elsewhere, so the line's own spaces group them."""
    found = run(picture, find=True, read=True)
    if not getattr(found, "txts", None):
        return []
    words = []
    for line, pieces, sureness in zip(found.txts, found.word_results, found.scores, strict=False):
        quads = [quad for text, _, quad in pieces for _ in "".join(text.split())]
        texts = line.split() if len(quads) == len("".join(line.split())) else [text.strip() for text, _, _ in pieces]
        for text in filter(None, texts):
            corners, quads = np.concatenate(quads[: len(text)]), quads[len(text) :]
            words.append((text, [*corners.min(0).tolist(), *corners.max(0).tolist()], float(sureness)))
    return words


def readings(page: Image.Image) -> list[tuple[Word, float]]:
    """Each word, and how sure it is. Only the inked part is looked at, so a logo on a known page costs little."""
    picture = scaled(page, *PIXELS)
    paper = Image.new("RGB", picture.size, picture.getpixel((0, 0)))
    if not (ink := ImageChops.difference(picture, paper).getbbox()):
        return []
    left, top = np.maximum(np.array(ink[:2]) - 32, 0)
    part = picture.crop((left, top, min(ink[2] + 32, picture.width), min(ink[3] + 32, picture.height)))
    return [
        (Word(text, tuple((np.add(box, (left, top) * 2) / (picture.size * 2)).tolist())), sureness)
        for text, box, sureness in remembered(words_in, part)
    ]


def recognised(page: Image.Image) -> tuple[Word, ...]:
    return tuple(word for word, _ in readings(page))


def read_line(strip: Image.Image) -> tuple[str, float]:
    """The text of one upright line, and how sure that reading is."""
    found = run(strip.convert("RGB"), find=False, read=True)
    return (found.txts[0], float(found.scores[0])) if getattr(found, "txts", None) else ("", 0.0)


def angle_of(page: Image.Image) -> float:
    """Lines of text are long and thin, which gives their direction. Reading a few both ways tells up from down."""
    small = scaled(page, ANGLE_PIXELS, ANGLE_PIXELS)
    quads = getattr(run(small, find=True, read=False), "boxes", None)
    if quads is None:
        return 0.0
    quads = np.asarray(quads, float) * page.width / small.width
    is_tall = np.linalg.norm(quads[:, 3] - quads[:, 0], axis=1) > np.linalg.norm(quads[:, 1] - quads[:, 0], axis=1)
    quads[is_tall] = np.roll(quads[is_tall], -1, axis=1)  # so that every line's first edge is a long one
    along = quads[:, 1] - quads[:, 0]
    lengths = np.linalg.norm(along, axis=1)
    heights = np.linalg.norm(quads[:, 3] - quads[:, 0], axis=1)
    weights = (lengths - heights) * lengths
    chosen = np.flatnonzero(is_tall == (weights[is_tall].sum() > weights[~is_tall].sum()))
    directions = np.degrees(np.arctan2(along[chosen, 1], along[chosen, 0]))
    if not weights[chosen].any():
        return 0.0
    direction = float(np.quantile(directions, 0.5, weights=weights[chosen], method="inverted_cdf"))
    sureness = np.zeros(2)
    longest = chosen[np.argsort(-lengths[chosen])[:4]]
    for i in longest:
        size = (max(1, round(lengths[i])), max(1, round(heights[i])))
        strip = page.transform(
            size, Image.Transform.QUAD, quads[i, [0, 3, 2, 1]].ravel().tolist(), Image.Resampling.BICUBIC
        )
        strip = strip.crop((0, 0, min(strip.width, 12 * strip.height), strip.height))
        sureness += [read_line(strip)[1], read_line(strip.rotate(180))[1]]
    if sureness.max() < SURE * len(longest):  # a drawing, or a script that it cannot read
        return 0.0
    quarters = round(direction / 90)
    tilt = direction - 90 * quarters
    is_upside_down = sureness[1] > sureness[0] + 0.02 * len(longest)
    return round((90 * quarters + 180 * is_upside_down) % 360 + tilt * (abs(tilt) >= LEAST_TILT), 1)


def turn_needed(page: Image.Image) -> float:
    """In degrees against the clock, to make the page upright and level."""
    return remembered(angle_of, page.convert("RGB"))
