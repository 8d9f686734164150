"""What the study found, and two of its findings as things to try on a page where the model is wrong."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
from docvxqa.core.folders import template_root
from docvxqa.data.generated import generated_examples
from docvxqa.show.drawing import contact_sheet
from IPython.display import Markdown
from PIL import Image, ImageDraw
from vxqa import postprocess
from vxqa.example import Example

from teaching.classroom import Case, Classroom
from teaching.masks import THIRD
from teaching.panel import Panel, View, choice, slider

MISTAKES = 3  # in the menu
TOLD = ("beats-baselines", "beats-attention-row", "minimality-collapses", "prior-restores", "gamma-beta")


def of_the_study() -> Markdown:
    """From the summary of the default study, which ships with the package."""
    verdicts = json.loads((template_root() / "params/references/main.json").read_bytes())["verdicts"]
    return Markdown("\n".join(f"- *{verdicts[name]['question']}* {verdicts[name]['answer']}" for name in TOLD))


def without_labels(example: Example) -> Image.Image:
    page = example.load_page().copy()
    for box in example.context_boxes:
        x0, y0, x1, y1 = np.multiply(box, page.size * 2).round().tolist()
        ImageDraw.Draw(page).rectangle((x0, y0, x1 - 1, y1 - 1), "white")
    return page


def mistakes(room: Classroom) -> dict[str, Case]:
    """The first validation invoices that the reader gets wrong once the question's labels are rubbed out."""
    found: dict[str, Case] = {}
    for example in generated_examples("invoices", "validation", 20)[::2]:
        rubbed = replace(example, load_page=partial(without_labels, example))
        if len(found) < MISTAKES and room.reader.answer(room.reader.prepare([rubbed])) != [example.gold]:
            found[f"{len(found) + 1}: {example.question}"] = room.case(rubbed)
    return found


def whose_answer(room: Classroom, case: Case, patches: int) -> View:
    grid, gold = case.grid, case.example.gold
    (own,) = room.reader.answer(case.batch)
    ink, area = postprocess.inked(case.batch.pixels)[0], patches / np.prod(grid.page_shape)
    maps = {"the gold answer's map": grid.to_slots(case.prior.answer, len(ink)), "DocVXQA": case.maps["docvxqa"][0]}
    masks = {"the answer alone": grid.coverage(case.example.answer_boxes) > 0}
    masks |= {name: grid.page(postprocess.equal_area(values, ink, grid, area)) for name, values in maps.items()}
    lines = [f"From the whole page the model says {own}, which is wrong. The gold answer is {gold}."]
    for name, kept in masks.items():
        said = case.answer(room.reader, kept)
        whose = {gold: "right, but the model never gave it", own: "wrong, and the model's own"}.get(said, "neither")
        lines.append(f"From {name}: {said} ({whose})")
    return View(contact_sheet({name: case.draw(kept, *THIRD) for name, kept in masks.items()}), "\n".join(lines))


def catch_a_mask(room: Classroom) -> Panel:
    patches = slider("patches kept", 1, 1, 12, 1)
    return Panel(partial(whose_answer, room), case=choice("question", mistakes(room)), patches=patches)
