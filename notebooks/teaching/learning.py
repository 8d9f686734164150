"""A mask head, trained in front of the class as the study trains its own, but briefly and with the reader frozen."""

from functools import partial

import numpy as np
import torch
from docvxqa.data.generated import generated_examples
from docvxqa.show.drawing import contact_sheet
from vxqa.example import Example
from vxqa.head import mask_head
from vxqa.losses import PriorMaps
from vxqa.step import Objective, mask_losses, soft_mask
from vxqa.train import batch_at

from teaching.classroom import Case, Classroom
from teaching.masks import THIRD
from teaching.panel import Panel, View, choice, slider

PAGES = 48  # of each kind
LOOKS = (0, 3, 10, 20, 40, 70, 100)  # the steps after which the head is looked at
Moment = tuple[str, dict[Example, np.ndarray]]  # how far the training is, and each case's mask


def moments(room: Classroom) -> list[Moment]:
    examples = [e for name in ("forms", "invoices") for e in generated_examples(name, "train", PAGES)]
    priors = {e: PriorMaps(*room.colpali(e, [e.question, e.gold])) for e in examples}
    with torch.no_grad():
        watched = [(case, room.reader.look(case.batch)) for case in room.cases.values()]
    torch.manual_seed(0)
    head = mask_head(room.reader.feature_size).to(room.reader.device)
    optimiser = torch.optim.AdamW(head.parameters())

    @torch.no_grad()
    def masks_now() -> dict[Example, np.ndarray]:
        return {
            case.example: case.grid.page(soft_mask(head, look, case.batch)[0].cpu().numpy()) for case, look in watched
        }

    seen = [("no training", masks_now())]
    for step in range(LOOKS[-1]):
        batch = room.reader.prepare(batch_at(step, examples, 4, seed=0))
        gold, taught = [e.gold for e in batch.examples], [priors[e] for e in batch.examples]
        with torch.no_grad():
            look = room.reader.look(batch, gold)
        terms = mask_losses(room.reader, batch, gold, soft_mask(head, look, batch), taught, Objective())
        optimiser.zero_grad()
        terms["total"].backward(inputs=list(head.parameters()))
        torch.nn.utils.clip_grad_norm_(head.parameters(), 2)
        optimiser.param_groups[0]["lr"] = 8e-3 * (1 - step / LOOKS[-1])
        optimiser.step()
        if step + 1 in LOOKS:
            seen.append((f"{step + 1} steps", masks_now()))
    return seen


def so_far(seen: list[Moment], case: Case, moment: int) -> View:
    (when, masks), (_, last) = seen[moment], seen[-1]
    mask, prior = masks[case.example], case.prior.on(case.grid)
    shown = {"the mask now": mask, "the mask at the end": last[case.example], "the prior, for comparison": prior}
    answer, labels = (case.share_kept(boxes, mask) for boxes in (case.example.answer_boxes, case.example.context_boxes))
    values = f"{answer:.2f} on the answer, {labels:.2f} on its labels and {mask.mean():.2f} on average"
    text = f"After {when}, the mask is {values}."
    return View(contact_sheet({title: case.draw(values, *THIRD) for title, values in shown.items()}), text)


def watch_training(room: Classroom) -> Panel:
    seen = moments(room)
    moment = slider("training", 0, 0, len(seen) - 1, 1, readout=False)
    return Panel(partial(so_far, seen), case=choice("question", room.cases), moment=moment)
