"""One question on one page, read once, and then cut at any threshold and k."""

import hashlib
import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from docvxqa.core.settings import ReaderSettings, Settings
from docvxqa.data.lines import in_lines
from docvxqa.data.words import holds
from docvxqa.experiment.explainers import docvxqa
from docvxqa.experiment.runs import Run, load_authors_run, load_run
from docvxqa.explaining.explanation import BLANK, NO_ANSWER, TRY_WORDS, Explanation
from docvxqa.explaining.values import same_value, without_footnote
from docvxqa.models.loading import load_reader
from docvxqa.models.ocr import text_of
from docvxqa.models.smolvlm import SmolVLMReader
from docvxqa.models.words import WordBatch
from docvxqa.recipes import rules_of
from PIL import Image
from vxqa.evaluate import answer_masked
from vxqa.example import Example, Word
from vxqa.grid import Box
from vxqa.pix2struct import Pix2StructReader
from vxqa.postprocess import Maps, best_boxes
from vxqa.reader import Batch, Reader
from vxqa.scoring import survives

SMALLEST_PRINT = 6  # pixels of a word's height, as the reader sees it
MOST_SHRINKING = 4  # where the words' height is not known
STRICT = ("receipts-adapter", "main-reader")  # models that give no answer if the page has none
last: dict[tuple, "Reading"] = {}


@lru_cache(maxsize=1)
def loaded(path: Path, modified: int, head: str | None, of_checkpoint: str = "") -> Run:
    """`of_checkpoint` is the settings under which the authors' checkpoint is read, as JSON."""
    if of_checkpoint:
        settings = Settings.model_validate(json.loads(of_checkpoint))
        run = load_authors_run(path, settings.reader, settings.recipe, settings.train.head_width)
    else:
        run = load_run(path, head=head, bf16=False)  # many processors only emulate bf16, slowly
    return replace(run, recipe=run.recipe.but(gold_answer_mask=False))  # there is none to see


@dataclass(frozen=True)
class Reading:
    run: Run
    page: Image.Image
    words: tuple[Word, ...]
    batch: Batch
    answer: str
    maps: Maps

    def notes(self) -> Iterator[str]:
        reader, grid = self.run.reader, self.batch.grids[0]
        if self.run.reads_only_generated:
            yield "This small model is a stand-in that reads only pages set in its own type."
        elif isinstance(self.batch, WordBatch):
            yield "This model reads words and not pixels, and is for non-commercial research."
            if (page := self.batch.pages[0]).is_cut:
                yield f"The page is too long for it, so it read only {len(page.words)} of its {page.on_page} words,"
                yield "in the lines that fit the question best."
        elif isinstance(reader, Pix2StructReader | SmolVLMReader):
            height = grid.page_shape[0] * math.isqrt(self.batch.pixels.shape[-1] // 3)
            print_size = np.median([y1 - y0 for _, (_, y0, _, y1) in self.words]) * height if self.words else None
            if self.page.height > MOST_SHRINKING * height if print_size is None else print_size < SMALLEST_PRINT:
                yield "The print is too small for the model, so do not trust this answer."
                yield TRY_WORDS

    def explanation(self, threshold: float, k: int) -> Explanation:
        rules, grid, values = rules_of(self.run.recipe), self.batch.grids[0], self.maps[0]
        if not grid.page(ink := rules.inked(self.batch.pixels)[0]).any():
            empty = "No word was found on the page, so there is nothing to explain."
            why = " ".join(self.notes()) if self.words else empty if isinstance(self.batch, WordBatch) else ""
            return Explanation("", "", 0.0, [], False, why or BLANK, self.page)
        if not self.answer.strip():
            return Explanation("", "", 0.0, [], False, " ".join([NO_ANSWER, *self.notes()]), self.page)
        above = rules.threshold(values, grid, threshold) & ink
        kept = rules.top_boxes(above, rules.box_scores(self.run.reader, self.batch, self.maps)[0], grid, k)
        (masked_answer,) = answer_masked(self.run.reader, self.batch, [(0, kept)], per_pass=1)
        answer, masked_answer = without_footnote(self.answer), without_footnote(masked_answer)
        question = self.batch.examples[0].question
        boxes, covered = [], np.zeros(grid.page_shape, bool)
        for block in best_boxes(above, values, grid, k=len(above)):
            if grid.page(kept)[block].all() and not covered[block].all():
                covered[block] = True
                boxes.append(grid.box(*block))
        return Explanation(
            answer,
            masked_answer,
            float(grid.page(kept).mean()),
            [tuple(np.multiply(box, self.page.size * 2).round().astype(int).tolist()) for box in boxes],
            bool(survives(answer, masked_answer)) or same_value(answer, masked_answer, question),
            " ".join(self.notes()),
            self.page,
            text=[text_in(box, self.words) for box in boxes],
            mask=grid.page(values).copy(),
        )


def text_in(box: Box, words: Iterable[Word]) -> str:
    """The words whose centres lie in the box, in reading order."""
    inside = [word for word in words if holds(box, word)]
    return text_of(word for line in in_lines(inside) for phrase in line for word in phrase)


def model_of(path: Path, settings: Settings) -> Run:
    about = settings.model_dump_json(exclude={"evaluate", "explain"}) if settings.checkpoint else ""
    return loaded(path.resolve(), path.stat().st_mtime_ns, settings.recipe.head, about)


@lru_cache(maxsize=1)
def untrained(settings: ReaderSettings) -> Reader:
    return load_reader(settings)


def answer_of(run: Run, batch: Batch) -> str:
    """Mask training shows a model no question without an answer, and so makes it lax. A strict one is asked first."""
    if run.settings.model in STRICT and not untrained(run.settings).answer(batch)[0].strip():
        return ""
    return run.reader.answer(batch)[0]


def read(page: Image.Image, words: tuple[Word, ...], question: str, run: Run) -> Reading:
    """The last reading is kept, so that another threshold or k costs only the answer from the boxes."""
    if (key := (id(run), hashlib.sha256(page.tobytes()).digest(), page.size, words, question)) not in last:
        batch = run.reader.prepare([Example("page", "", "", "", question, (), lambda: page, words=words)])
        last.clear()
        last[key] = Reading(run, page, words, batch, answer_of(run, batch), docvxqa(run).maps(batch))
    return last[key]
