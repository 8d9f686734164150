"""A mask head, trained in front of the class as the study trains its own, but briefly and with the reader frozen."""

from functools import partial

import numpy as np
import torch
from docvxqa.core.recipe import Recipe
from docvxqa.core.settings import TrainSettings
from docvxqa.data.generated import generated_examples
from docvxqa.experiment.warm_start import warm_up, warm_up_pages
from docvxqa.method import mask_head
from docvxqa.recipes import objective_of
from docvxqa.show.drawing import contact_sheet
from vxqa.example import Example
from vxqa.losses import PriorMaps
from vxqa.step import mask_losses, soft_mask

from teaching.classroom import Case, Classroom
from teaching.masks import THIRD
from teaching.panel import Panel, View, choice, slider

PAGES = 48  # of each kind
WARM_STEPS = (0, 10, 30, 100, 300)  # after which the head is looked at
STEPS, EVERY, BATCH_SIZE = 30, 10, 4  # of Eq. 3
Moment = tuple[str, dict[Example, np.ndarray]]  # how far the training is, and each case's mask


def moments(room: Classroom) -> list[Moment]:
    examples = [e for name in ("forms", "invoices") for e in generated_examples(name, "train", PAGES)]
    priors = {e: PriorMaps(*room.colpali(e, [e.question, e.gold])) for e in examples}
    pages = warm_up_pages(room.reader, examples, priors.__getitem__)
    with torch.no_grad():
        watched = [(case, room.reader.look(case.batch)) for case in room.cases.values()]

    @torch.no_grad()
    def masks_of(head: torch.nn.Module) -> dict[Example, np.ndarray]:
        return {case.example: case.grid.page(soft_mask(head, look)[0].cpu().numpy()) for case, look in watched}

    seen = []
    for steps in WARM_STEPS:
        torch.manual_seed(0)
        head = mask_head(room.reader.feature_size).to(room.reader.device)
        if steps:
            warm_up(head, pages, TrainSettings(warm_steps=steps), seed=0)
        seen.append((f"{steps} steps of copying the teacher" if steps else "no training", masks_of(head)))

    optimiser = torch.optim.AdamW(head.parameters(), lr=1e-3)
    for step, drawn in enumerate(np.random.default_rng(0).integers(len(examples), size=(STEPS, BATCH_SIZE)), 1):
        batch = room.reader.prepare([examples[i] for i in drawn])
        gold, taught = [e.gold for e in batch.examples], [priors[e] for e in batch.examples]
        with torch.no_grad():
            look = room.reader.look(batch, gold)
        terms = mask_losses(room.reader, batch, gold, soft_mask(head, look), taught, objective_of(Recipe()))
        optimiser.zero_grad()
        terms["total"].backward(inputs=list(head.parameters()))
        optimiser.step()
        if step % EVERY == 0:
            seen.append((f"{step} more steps of Eq. 3", masks_of(head)))
    return seen


def so_far(seen: list[Moment], case: Case, moment: int) -> View:
    (when, masks), (_, last) = seen[moment], seen[-1]
    mask, teacher = masks[case.example], case.prior.on(case.grid)
    shown = {"the mask now": mask, "the mask at the end": last[case.example], "the teacher, for comparison": teacher}
    answer, labels = (case.share_kept(boxes, mask) for boxes in (case.example.answer_boxes, case.example.context_boxes))
    values = f"{answer:.2f} on the answer, {labels:.2f} on its labels and {mask.mean():.2f} on average"
    text = f"After {when}, the mask is {values}."
    return View(contact_sheet({title: case.draw(values, *THIRD) for title, values in shown.items()}), text)


def watch_training(room: Classroom) -> Panel:
    seen = moments(room)
    moment = slider("training", 0, 0, len(seen) - 1, 1, readout=False)
    return Panel(partial(so_far, seen), case=choice("question", room.cases), moment=moment)
