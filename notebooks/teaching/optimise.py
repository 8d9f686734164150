"""Eq. 3, minimised live for one page. No head is trained: the mask's own values are the parameters."""

from collections.abc import Callable
from functools import partial

import ipywidgets as widgets
import numpy as np
import torch
from docvxqa.core.recipe import OBJECTIVES, Recipe
from docvxqa.show.drawing import contact_sheet
from vxqa.step import Objective, mask_losses

from teaching.classroom import Case, Classroom
from teaching.panel import LABELLED, Panel, View, button, choice

STEPS = 60
PRESETS = {"S": "S: sufficiency", "S+M": "S+M: add minimality", "S+M+TI": "S+M+TI: add the prior"}
LEVELS = [0.0, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0]


def free_mask(room: Classroom, case: Case, objective: Objective, tick: Callable[[int], object]) -> np.ndarray:
    logits = torch.full((1, room.reader.slots), 2.0, device=room.reader.device, requires_grad=True)  # nearly all kept
    # Without so large an eps, Adam blows up the vanishing gradients of a right answer, and the mask wanders.
    optimiser = torch.optim.Adam([logits], lr=0.2, eps=3e-4)
    for step in range(STEPS):
        terms = mask_losses(room.reader, case.batch, [case.example.gold], logits.sigmoid(), [case.prior], objective)
        (logits.grad,) = torch.autograd.grad(terms["total"], logits)
        optimiser.step()
        tick(step + 1)
    return case.grid.page(logits.detach().sigmoid()[0].cpu().numpy())


def optimised(
    room: Classroom, tick: Callable[[int], object], case: Case, prior_weight: float, minimality_weight: float
) -> View:
    mask = free_mask(room, case, Objective(prior_weight, minimality_weight, unmasked_weight=0), tick)
    kept = mask > 0.5
    pictures = {"the soft mask": case.draw(mask, 400), "cut at 0.5": case.draw(kept, 400)}
    return View(contact_sheet(pictures), case.verdict(room.reader, kept))


def side_by_side(room: Classroom, case: Case) -> View:
    """All four objectives at once, for a projector or a saved copy."""
    recipes = {PRESETS[name]: Recipe().but(**changes) for name, changes in OBJECTIVES.items()}
    recipes["γ and β swapped"] = Recipe().but(gamma_beta="equation")
    objectives = {title: Objective(r.prior_weight, r.minimality_weight, 0) for title, r in recipes.items()}
    masks = {title: free_mask(room, case, objective, lambda step: None) for title, objective in objectives.items()}
    pictures = {title: case.draw(mask, 400) for title, mask in masks.items()}
    return View(contact_sheet(pictures, columns=2), f"{case.example.question} Soft masks: {'; '.join(masks)}")


def live_mask(room: Classroom) -> Panel:
    bar = widgets.IntProgress(max=STEPS, description="optimising", layout={"width": "14em"})
    sliders = {
        name: widgets.SelectionSlider(
            options=LEVELS,
            value=getattr(Recipe(), name),
            description=label,
            continuous_update=False,
            **LABELLED,
        )
        for name, label in {"prior_weight": "prior weight γ", "minimality_weight": "minimality weight β"}.items()
    }
    panel = Panel(
        partial(optimised, room, partial(setattr, bar, "value")), case=choice("question", room.cases), **sliders
    )

    def swap() -> None:
        panel.set(prior_weight=sliders["minimality_weight"].value, minimality_weight=sliders["prior_weight"].value)

    presets = [
        button(PRESETS[name], partial(panel.set, **Recipe().but(**changes).model_dump(include=set(sliders))))
        for name, changes in OBJECTIVES.items()
    ]
    panel.buttons.children = [*presets, button("swap γ and β", swap, button_style="primary"), bar]
    panel.still = side_by_side(room, panel.controls["case"].value)
    return panel
