"""Explain one answer on one page."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from docvxqa.core.errors import StudyError
from docvxqa.core.example import Example
from docvxqa.core.folders import shipped_run, study_root
from docvxqa.data.pages import MAX_PIXELS, as_viewed, open_page, too_many_pixels
from docvxqa.store.profiles import load_settings
from PIL import Image

MAX_QUESTION = 300  # characters
PixelBox = tuple[int, int, int, int]


@dataclass(frozen=True)
class Explanation:
    """What `explain` returns. Boxes are (x0, y0, x1, y1) in pixels of `page`, which is upright, the best first."""

    answer: str
    masked_answer: str
    pixel_ratio: float
    boxes: list[PixelBox]
    survives: bool  # whether the masked page gives the same answer
    note: str
    page: Image.Image = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "page"}

    def picture(self) -> Image.Image:
        """The page, dimmed outside the boxes."""
        from docvxqa.show.drawing import spotlight

        return spotlight(self.page, self.boxes)

    def __str__(self) -> str:
        fate = "it survives" if self.survives else "it does not survive"
        lines = [
            f"Answer: {self.answer}",
            f"From the boxes alone: {self.masked_answer} ({fate} masking)",
            f"Kept: {self.pixel_ratio:.0%} of the page, in {', '.join(map(str, self.boxes)) or 'no box'}",
        ]
        return "\n".join(lines * bool(self.answer or self.boxes) + [self.note] * bool(self.note))


def run_of(profile: str) -> Path:
    if shipped_run(profile).exists():
        return shipped_run(profile)
    from docvxqa.study.plan import main_run

    return main_run((study_root() or Path()) / "outputs" / profile)


@lru_cache(maxsize=1)
def loaded(path: Path, modified: int) -> Any:
    from docvxqa.experiment.runs import load_run

    run = load_run(path, bf16=False)  # it may have trained in bf16, which many processors only emulate, slowly
    run.recipe = run.recipe.but(gold_answer_mask=False)  # there is none to see
    return run


def checked_page(page: str | Path | Image.Image, page_number: int) -> Image.Image:
    if not isinstance(page, Image.Image):
        return open_page(Path(page), page_number)
    if page.width * page.height > MAX_PIXELS:
        raise too_many_pixels("The page")
    return as_viewed(page)


def explain(
    page: str | Path | Image.Image,
    question: str,
    *,
    profile: str = "smolvlm",
    run: str | Path | None = None,
    page_number: int = 1,
) -> Explanation:
    """Answer a question about a page, find the boxes that the answer rests on, and answer again from them alone.

    `page` is an image, or the path of an image or a PDF. `profile` gives the threshold and k, and the trained
    model unless `run` names a trained run's file. Raises `StudyError`, with a one-line message, for bad input.
    """
    question = " ".join(question.split())
    if not 0 < len(question) <= MAX_QUESTION:
        raise StudyError(f"The question has {len(question)} characters. Ask one of 1 to {MAX_QUESTION}.")
    picture, choose = checked_page(page, page_number), load_settings(profile).evaluate
    path = Path(run) if run else run_of(profile)
    if not path.is_file():
        raise StudyError(f"The run {path} does not exist. Choose a file from a stage's runs/ folder.")
    blank = Explanation("", "", 0.0, [], False, "The page is blank, so there is nothing to explain.", picture)
    if np.ptp(np.asarray(picture.convert("L"))) == 0:
        return blank

    # These import torch, which takes seconds; bad input has been refused without them.
    from docvxqa.experiment.evaluation import answer_masked
    from docvxqa.experiment.explainers import docvxqa
    from docvxqa.method.postprocess import best_boxes
    from docvxqa.method.scoring import score
    from docvxqa.recipes.selecting import rules_of

    trained = loaded(path.resolve(), path.stat().st_mtime_ns)
    batch = trained.reader.prepare([Example("page", "", "", "", question, (), lambda: picture)])
    rules, grid = rules_of(trained.recipe), batch.grids[0]
    ink = rules.inked(batch.pixels)[0]
    if not grid.page(ink).any():
        return blank
    (answer,), maps = trained.reader.answer(batch), docvxqa(trained).maps(batch)
    above = rules.threshold(maps[0], grid, choose.threshold) & ink
    kept = rules.top_boxes(above, rules.box_scores(trained.reader, batch, maps)[0], grid, choose.k)
    (masked_answer,) = answer_masked(trained.reader, batch, [(0, kept)], per_pass=1)

    boxes, covered = [], np.zeros(grid.page_shape, bool)
    for block in best_boxes(above, maps[0], grid, k=len(above)):
        if grid.page(kept)[block].all() and not covered[block].all():
            covered[block] = True
            boxes.append(tuple(np.multiply(grid.box(*block), picture.size * 2).round().astype(int).tolist()))
    survives = bool(score([answer], masked_answer)[0])
    note = "The mini reader is a stand-in that reads only its generated pages." if trained.reads_only_generated else ""
    return Explanation(answer, masked_answer, float(grid.page(kept).mean()), boxes, survives, note, picture)
