"""Self-checks: a student's function against the study's own, on a few cases."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein
from vxqa import losses
from vxqa.scoring import score


def variation(mask: np.ndarray) -> float:
    return losses.total_variation(torch.from_numpy(mask)).item()


def settled(prior: float, prior_weight: float, minimality_weight: float) -> float:
    """By search, so that the formula is not given away."""
    masks = np.linspace(0, 1, 1001)
    return float(masks[np.argmin(prior_weight * (masks - prior) ** 2 + minimality_weight * losses.L1_WEIGHT * masks)])


EXERCISES: dict[str, tuple[Callable[..., float], list[tuple]]] = {  # each with its solution and its cases
    "total variation": (
        variation,
        [(np.array([[0.0, 1], [0, 1]]),), (np.eye(2),), (np.array([[0, 1, 0], [0, 0.5, 0]]),), (np.eye(4, 3),)],
    ),
    "ANLS": (
        lambda gold, said: score([gold], said)[1],
        [
            ("312", "312"), ("kitten", "sitting"), ("A1", "a1"), ("a1", "A1"), ("abc", "ayz"), ("$1200", "$120"),
            ("120", "1200"), ("1975", "1900"), ("1234 Mill Lane, Leeds", "1234 Mill,"),
        ],
    ),
    "settling": (settled, [(0.5, 5, 0.5), (1.0, 5, 0.5), (0.8, 2, 1), (1.0, 0.5, 5)]),
}  # fmt: skip


def similarity(gold: str, said: str) -> float:
    return Levenshtein.normalized_similarity(gold.lower(), said.lower())


def floored(value: float) -> float:
    return value if value >= 0.5 else 0.0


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
        "A patch at the edge has fewer neighbours, so there are fewer pairs than twice the patches.": lambda m: sum(
            np.abs(steps).sum() / (2 * m.size) for steps in steps_of(m)
        ),
        "That takes one direction. Neighbours also lie above one another.": lambda m: np.abs(steps_of(m)[1]).mean(),
        "That takes one direction. Neighbours also lie side by side.": lambda m: np.abs(steps_of(m)[0]).mean(),
        "A step down counts as much as a step up.": lambda m: np.concatenate(steps_of(m), axis=None).mean(),
        "That adds two means. Take one mean over all pairs.": lambda m: sum(np.abs(s).mean() for s in steps_of(m)),
        "That is the mean of two means. Take one mean over all pairs.": lambda m: sum(
            np.abs(steps).mean() / 2 for steps in steps_of(m)
        ),
        "That squares the steps. Take their absolute values.": lambda m: np.mean(
            np.concatenate(steps_of(m), axis=None) ** 2
        ),
    },
    "ANLS": {
        "Case counts on neither side.": lambda gold, said: floored(Levenshtein.normalized_similarity(gold, said)),
        "Case counts on neither side, and below one half there are no part marks.": Levenshtein.normalized_similarity,
        "Below one half, there are no part marks.": similarity,
        "Exactly one half still counts.": lambda gold, said: similarity(gold, said) * (similarity(gold, said) > 0.5),
        "From one half up, the score is the similarity itself, and not 1.": lambda *pair: similarity(*pair) >= 0.5,
        "Divide by the longer of the two lengths.": lambda gold, said: floored(
            1 - Levenshtein.distance(gold.lower(), said.lower()) / len(gold)
        ),
    },
    "settling": {
        "A mask cannot fall below 0.": lambda p, a, b: p - b / a,
        "`min` keeps the result below 0, where `max` would keep it above.": lambda p, a, b: min(0, p - b / a),
        "The derivative of the square has a 2 as well, and the two cancel.": lambda p, a, b: p - 2 * b / a,
        "The minimality term has a factor of 2 too.": lambda p, a, b: p - b / (2 * a),
        "Check the sign: minimality pulls the mask below the prior.": lambda p, a, b: p + b / a,
        "The ratio is upside down: more minimality must give a lower mask.": lambda p, a, b: p - a / b,
        "Divide by the prior's weight as well.": lambda p, a, b: p - b,
    },
}


def known_mistake(exercise: str, answers: list[Any]) -> str | None:
    """Only one that gives all of the student's answers, with or without keeping them between 0 and 1."""
    if not all(isinstance(given, Real) for given in answers):
        return None
    for bounds in ((-np.inf, np.inf), (0, np.inf), (0, 1)):
        for hint, mistaken in MISTAKES[exercise].items():
            results = np.array([mistaken(*case) for case in EXERCISES[exercise][1]], float)
            if np.allclose(answers, results.clip(*bounds)):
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
    solution, cases = EXERCISES[exercise]
    answers = [attempt(*case) for case in cases]
    if all(given is None for given in answers):
        return "Not tried yet: make the function return a value."
    for given, case in zip(answers, cases, strict=True):
        if wrong := fault(given, solution(*case)):
            shown = ", ".join(repr(np.asarray(argument).tolist()) for argument in case)
            hint = known_mistake(exercise, answers)
            return f"Not yet: for {shown} {wrong}" + (f" Hint: {hint}" if hint else "")
    return f"Right in all {len(cases)} cases."
