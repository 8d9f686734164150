"""Self-checks: a student's function against the study's own, on a few cases."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import torch
from docvxqa.core.grid import Grid
from docvxqa.method import losses
from docvxqa.method.scoring import score


def variation(mask: np.ndarray) -> float:
    return losses.total_variation(torch.from_numpy(mask.reshape(1, -1)), [Grid(*mask.shape)]).item()


def settled(prior: float, prior_weight: float, minimality_weight: float) -> float:
    """By search, so that the formula is not given away."""
    masks = np.linspace(0, 1, 1001)
    return float(masks[np.argmin(prior_weight * (masks - prior) ** 2 + minimality_weight * losses.L1_WEIGHT * masks)])


EXERCISES: dict[str, tuple[Callable[..., float], list[tuple]]] = {
    "total variation": (
        variation,
        [(np.array([[0.0, 1.0]]),), (np.array([[0, 1.0, 0], [0, 0.5, 0]]),), (np.eye(3, 4),)],
    ),
    "ANLS": (
        lambda gold, said: score([gold], said)[1],
        [
            *[("312", "312"), ("kitten", "sitting"), ("A1", "a1"), ("abc", "ayz")],
            *[("$1200", "$120"), ("120", "1200")],  # either may be the longer
            *[("1975", "1900"), ("1234 Mill Lane, Leeds", "1234 Mill,")],  # at one half, and just below
        ],
    ),
    "settling": (settled, [(0.5, 5, 0.5), (1.0, 5, 0.5), (1.0, 0.5, 5), (0.8, 2, 1)]),
}


def check(exercise: str, attempt: Callable[..., Any]) -> str:
    solution, cases = EXERCISES[exercise]
    for case in cases:
        given, expected = attempt(*case), solution(*case)
        if given is None:
            return "Not tried yet: make the function return a value."
        shown = ", ".join(repr(np.asarray(argument).tolist()) for argument in case)
        if getattr(given, "shape", None) == ():
            given = given.item()
        if not isinstance(given, Real):
            kind = f"an array of shape {tuple(given.shape)}" if hasattr(given, "shape") else f"a {type(given).__name__}"
            return f"Not yet: for {shown} you give {kind}, and it should be one number."
        if not abs(float(given) - expected) <= 2e-3:
            return f"Not yet: for {shown} you give {float(given):.3f}, and it is {expected:.3f}."
    return f"Right in all {len(cases)} cases."
