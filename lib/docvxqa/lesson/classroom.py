"""The shipped small models and a few generated pages, loaded once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from docvxqa.data.example import Example
from docvxqa.data.generated import generated_examples
from docvxqa.drawing import veiled
from docvxqa.evaluation import answer_masked
from docvxqa.explainers import Maps, baseline, docvxqa, random
from docvxqa.files import WEIGHTS
from docvxqa.grid import Grid
from docvxqa.loading import load_prior, load_reader
from docvxqa.method.losses import PriorMaps
from docvxqa.readers.base import Batch, Reader
from docvxqa.results.claims import BASELINES
from docvxqa.runs import load_run
from docvxqa.scoring import score
from docvxqa.settings import PriorSettings, ReaderSettings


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

    def draw(self, page_mask: np.ndarray, width: int = 560) -> Image.Image:
        return veiled(self.example.load_page(), self.grid, page_mask, self.example.evidence_boxes, width)

    def answer(self, reader: Reader, page_mask: np.ndarray) -> str:
        return answer_masked(reader, self.batch, [(0, self.grid.to_slots(page_mask, reader.slots))], per_pass=1)[0]

    def verdict(self, reader: Reader, page_mask: np.ndarray) -> str:
        answer = self.answer(reader, page_mask)
        right, anls = score(self.example.answers, answer)
        outcome = "right" if right else f"wrong, it is {self.example.gold}"
        return f"{self.example.question} → {answer} ({outcome})\nANLS {anls:.2f}, Pixel Ratio {page_mask.mean():.2f}"


class Classroom:
    def __init__(self) -> None:
        self.reader, self.run = load_reader(ReaderSettings()), load_run(WEIGHTS / "runs" / "mini.safetensors")
        self.colpali: Any = load_prior(PriorSettings().model)

    def case(self, example: Example) -> Case:
        batch, prior = (
            self.reader.prepare([example]),
            PriorMaps(*self.colpali(example.load_page(), [example.question, example.gold])),
        )
        explainers = [
            docvxqa(self.run),
            *(baseline(name, self.reader, lambda _: prior) for name in BASELINES),
            random(0),
        ]
        return Case(example, batch, prior, {explainer.method: explainer.maps(batch) for explainer in explainers})

    @cached_property
    def cases(self) -> dict[str, Case]:
        """By a name for a menu: the first unseen pages that the reader gets right, and faded ones as they come."""
        examples = []
        for name in ("invoices", "forms", "faded"):
            unseen = generated_examples(name, "validation", 12)[::2]
            answers = self.reader.answer(self.reader.prepare(unseen))
            examples += [e for e, answer in zip(unseen, answers, strict=True) if answer == e.gold or name == "faded"][
                :3
            ]
        return {f"{example.dataset}: {example.question}": self.case(example) for example in examples}
