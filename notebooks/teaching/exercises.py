"""Self-checks: a student's function against the study's own, on a few cases."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import torch
from vxqa import losses
from vxqa.scoring import score


def variation(mask: np.ndarray) -> float:
    return losses.total_variation(torch.from_numpy(mask)).item()


def settled(prior: float, prior_weight: float, minimality_weight: float) -> float:
    """By search, so that the formula is not given away."""
    masks = np.linspace(0, 1, 1001)
    return float(masks[np.argmin(prior_weight * (masks - prior) ** 2 + minimality_weight * losses.L1_WEIGHT * masks)])


Trial = tuple[tuple, str]  # the arguments, and a hint for whoever fails on them first
EXERCISES: dict[str, tuple[Callable[..., float], list[Trial]]] = {
    "total variation": (
        variation,
        [
            ((np.array([[0.0, 1.0], [0.0, 1.0]]),), "Neighbours lie side by side, and also above one another."),
            ((np.array([[1.0, 0.0], [0.0, 1.0]]),), "A step down counts as much as a step up."),
            ((np.array([[0, 1.0, 0], [0, 0.5, 0]]),), "Take one mean over all pairs: there are more across than down."),
            ((np.eye(4, 3),), "Take one mean over all pairs: there are more down than across."),
        ],
    ),
    "ANLS": (
        lambda gold, said: score([gold], said)[1],
        [
            (("312", "312"), "The same answer scores 1."),
            (("kitten", "sitting"), "Divide the edit distance by the longer length."),
            *((pair, "Case counts on neither side.") for pair in [("A1", "a1"), ("a1", "A1")]),
            (("abc", "ayz"), "Below one half, there are no part marks."),
            *((pair, "Either answer may be the longer.") for pair in [("$1200", "$120"), ("120", "1200")]),
            (("1975", "1900"), "Exactly one half still counts."),
            (("1234 Mill Lane, Leeds", "1234 Mill,"), "This is just below one half."),
        ],
    ),
    "settling": (
        settled,
        [
            *((case, "Set the derivative by m to zero.") for case in [(0.5, 5, 0.5), (1.0, 5, 0.5), (0.8, 2, 1)]),
            ((1.0, 0.5, 5), "A mask cannot fall below 0."),
        ],
    ),
}


def steps_of(mask: np.ndarray) -> list[np.ndarray]:
    return [np.diff(mask, axis=axis) for axis in (0, 1)]


MISTAKES: dict[str, dict[str, Callable[..., float]]] = {  # each hint, with a function that earns it
    "total variation": {
        "That is the sum, as in Eq. 2. Divide it by the number of pairs.": lambda m: sum(
            np.abs(steps).sum() for steps in steps_of(m)
        ),
        "That divides by the number of patches. Divide by the number of pairs.": lambda m: sum(
            np.abs(steps).sum() / m.size for steps in steps_of(m)
        ),
        "That adds two means. Take one mean over all pairs.": lambda m: sum(np.abs(s).mean() for s in steps_of(m)),
        "That is the mean of two means. Take one mean over all pairs.": lambda m: sum(
            np.abs(steps).mean() / 2 for steps in steps_of(m)
        ),
        "That squares the steps. Take their absolute values.": lambda m: np.mean(
            np.concatenate(steps_of(m), axis=None) ** 2
        ),
    },
    "settling": {
        "The derivative of the square has a 2 as well, and the two cancel.": lambda p, a, b: p - 2 * b / a,
        "The minimality term has a factor of 2 too.": lambda p, a, b: p - b / (2 * a),
        "Check the sign: minimality pulls the mask below the prior.": lambda p, a, b: p + b / a,
        "The ratio is upside down: more minimality must give a lower mask.": lambda p, a, b: p - a / b,
        "Divide by the prior's weight as well.": lambda p, a, b: p - b,
    },
}


def known_mistake(exercise: str, answers: list[Any]) -> str | None:
    """Whether or not the student keeps the result between 0 and 1."""
    cases = [case for case, _ in EXERCISES[exercise][1]]
    for hint, mistaken in MISTAKES.get(exercise, {}).items() if all(isinstance(a, Real) for a in answers) else ():
        results = np.array([mistaken(*case) for case in cases])
        if any(np.allclose(answers, version) for version in (results, results.clip(0), results.clip(0, 1))):
            return hint
    return None


def fault(given: Any, expected: float) -> str:
    given = given.item() if getattr(given, "shape", None) == () else given
    if given is None:
        return "you return nothing. Does every path through the function end in a `return`?"
    if not isinstance(given, Real):
        kind = f"an array of shape {tuple(given.shape)}" if hasattr(given, "shape") else f"a {type(given).__name__}"
        return f"you give {kind}, and it should be one number."
    return "" if abs(float(given) - expected) <= 2e-3 else f"you give {float(given):.3f}, and it is {expected:.3f}."


def check(exercise: str, attempt: Callable[..., Any]) -> str:
    solution, trials = EXERCISES[exercise]
    answers = [attempt(*case) for case, _ in trials]
    if all(given is None for given in answers):
        return "Not tried yet: make the function return a value."
    for given, (case, hint) in zip(answers, trials, strict=True):
        if wrong := fault(given, solution(*case)):
            shown = ", ".join(repr(np.asarray(argument).tolist()) for argument in case)
            return f"Not yet: for {shown} {wrong} Hint: {known_mistake(exercise, answers) or hint}"
    return f"Right in all {len(trials)} cases."
