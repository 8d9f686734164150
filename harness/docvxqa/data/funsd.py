"""FUNSD (Jaume, Ekenel and Thiran 2019): each unambiguous key-to-value link is a question with true boxes."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from docvxqa.core.errors import StudyError, first_line
from docvxqa.data.docvqa import read_json
from docvxqa.data.lines import in_lines
from docvxqa.data.pages import PageFile, on_disk
from PIL import Image
from vxqa.example import Example, Word


def as_printed(transcript: str) -> str:
    """Transcripts have spaces that the page lacks, as in `31 /07 /24`."""
    return re.sub(r" (?=[/.,:;%)-])|(?<=[/($-]) |(?<=\d[.,:]) (?=\d)", "", transcript)


def transcript(entities: Iterable[dict], sides: tuple[int, ...]) -> tuple[Word, ...]:
    """Only the words and their boxes. The entities' order and grouping would give the links away."""
    loose = [
        Word(word["text"].strip(), tuple(np.divide(word["box"], sides).tolist()))
        for entity in entities
        for word in entity.get("words", ())
        if word["text"].strip()
    ]
    words = []
    for first, *rest in (phrase for line in in_lines(loose) for phrase in line):
        words.append(first)
        for text, box in rest:
            before, (x0, y0, x1, y1) = words[-1]
            if as_printed(f"{before} {text}") == before + text:
                words[-1] = Word(before + text, (x0, min(y0, box[1]), max(x1, box[2]), max(y1, box[3])))
            else:
                words.append(Word(text, box))
    return tuple(words)


def read_form(path: Path, picture: Path) -> list[Example]:
    entities = {entity["id"]: entity for entity in read_json(path)["form"]}
    with Image.open(picture) as image:
        sides = image.size * 2
    texts = {number: " ".join(entity["text"].split()) for number, entity in entities.items()}
    # Keys count as they are asked: `DATE:` and `Date` on one page would be one question with two answers.
    keys = {number: text.rstrip(": ") for number, text in texts.items() if entities[number]["label"] == "question"}
    links = sorted({(key, value) for entity in entities.values() for key, value in entity["linking"]})
    links = [(k, v) for k, v in links if (entities[k]["label"], entities[v]["label"]) == ("question", "answer")]
    links = [(key, value) for key, value in links if keys[key] and texts[value]]
    values_of = Counter(key for key, _ in links)
    repeats = Counter(text.lower() for text in keys.values())
    boxes = {number: tuple(np.divide(entity["box"], sides).tolist()) for number, entity in entities.items()}
    values, labels = (
        tuple(box for number, box in boxes.items() if entities[number]["label"] == kind)
        for kind in ("answer", "question")
    )
    examples, words = [], transcript(entities.values(), sides)
    for key, value in links:
        if values_of[key] == 1 and repeats[keys[key].lower()] == 1:
            examples.append(
                Example(
                    "funsd",
                    f"{path.stem}-{key}",
                    path.stem,
                    path.stem,
                    f'What is entered for "{keys[key]}"?',
                    tuple(sorted({texts[value], as_printed(texts[value])})),
                    PageFile(picture),
                    (boxes[value],),
                    (boxes[key],),
                    values,
                    labels,
                    words,
                )
            )
    return examples


def read_funsd(folder: Path, part: str) -> list[Example] | None:
    """`training_data` or `testing_data`, or None if the folder lacks it."""
    examples = []
    for path in sorted((folder / part / "annotations").glob("[!.]*.json")):
        try:
            examples += read_form(path, on_disk(folder / part / "images" / f"{path.stem}.png"))
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise StudyError(
                f"{path} is not a FUNSD form with its page ({first_line(error)}). Get a fresh copy."
            ) from error
    return examples or None
