"""The shipped small models and a few generated pages, loaded once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from docvxqa.core.folders import shipped_run
from docvxqa.core.settings import BASELINES, PriorSettings, ReaderSettings
from docvxqa.data.generated import generated_examples
from docvxqa.experiment.explainers import docvxqa, random
from docvxqa.experiment.rivals import attention_row
from docvxqa.experiment.runs import load_run
from docvxqa.experiment.user_explainers import from_function
from docvxqa.models.loading import load_prior, load_reader
from docvxqa.show.drawing import veiled
from PIL import Image
from vxqa.baselines import baseline
from vxqa.evaluate import answer_masked
from vxqa.example import Example
from vxqa.grid import Box, Grid
from vxqa.losses import PriorMaps
from vxqa.postprocess import Maps
from vxqa.reader import Batch, Reader
from vxqa.scoring import score


@dataclass(frozen=True)
class Case:
    """One question, with all that the widgets need of it."""

    example: Example
    batch: Batch
    prior: PriorMaps
    maps: dict[str, Maps]

    @property
    def grid(self) -> Grid:
        return self.batch.grids[0]

    def draw(self, page_mask: np.ndarray, width: int = 560, height: int = 320) -> Image.Image:
        """Within this width and height, so that controls and picture share a laptop's screen."""
        page = self.example.load_page()
        longest = min(width, height * page.width // page.height)
        return veiled(page, self.grid, page_mask, self.example.evidence_boxes, longest)

    def share_kept(self, boxes: tuple[Box, ...], page_mask: np.ndarray) -> float:
        return float(np.average(page_mask, weights=self.grid.coverage(boxes)))

    def answer(self, reader: Reader, page_mask: np.ndarray) -> str:
        return answer_masked(reader, self.batch, [(0, self.grid.to_slots(page_mask, reader.slots))], per_pass=1)[0]

    def verdict(self, reader: Reader, page_mask: np.ndarray) -> str:
        answer = self.answer(reader, page_mask)
        right, anls = score(self.example.answers, answer)
        outcome = "right" if right else f"wrong, it is {self.example.gold}"
        context = self.share_kept(self.example.context_boxes, page_mask)
        numbers = f"ANLS {anls:.2f}, Pixel Ratio {page_mask.mean():.2f}, context kept {context:.0%}"
        remark = self.why_right(page_mask) if right else self.why_wrong(reader, page_mask)
        return f"{self.example.question} → {answer} ({outcome}). {numbers}\n{remark}".strip()

    def why_right(self, page_mask: np.ndarray) -> str:
        if self.share_kept(self.example.context_boxes, page_mask) > 0:
            return ""
        if self.share_kept(self.example.rival_boxes, page_mask) > 0:
            return "A lucky guess: no label says which value is meant, though a value's look is a clue."
        return "The mask gives the answer away: there is no other value to say."

    def why_wrong(self, reader: Reader, page_mask: np.ndarray) -> str:
        if self.share_kept(self.example.answer_boxes, page_mask) < 1:
            return "The answer itself is hidden."
        if self.example.dataset == "faded":
            whole = self.answer(reader, np.ones_like(page_mask)) == self.example.gold
            return f"An exception: this page is so faded that the model misreads it{'' if whole else ' even whole'}."
        if self.share_kept(self.example.context_boxes, page_mask) < 1:
            return "Some of the labels are hidden, so the model has to guess."
        return "An exception: all the evidence is there, and this small model errs even so."


class Classroom:
    def __init__(self) -> None:
        self.reader, self.run = load_reader(ReaderSettings()), load_run(shipped_run("mini"))
        self.colpali: Any = load_prior(PriorSettings())

    def case(self, example: Example) -> Case:
        batch, prior = (
            self.reader.prepare([example]),
            PriorMaps(*self.colpali(example, [example.question, example.gold])),
        )
        explainers = [
            docvxqa(self.run),
            *(baseline(name, self.reader, lambda _: prior) for name in BASELINES),
            random(0),
            from_function(attention_row, "attention-row", self.reader),
        ]
        return Case(example, batch, prior, {explainer.method: explainer.maps(batch) for explainer in explainers})

    @cached_property
    def cases(self) -> dict[str, Case]:
        """By a name for a menu: the first three validation pages of each set, as they come."""
        return {
            f"{name} {number}: {example.question}": self.case(example)
            for name in ("invoices", "forms", "faded")
            for number, example in enumerate(generated_examples(name, "validation", 6)[::2], 1)
        }
