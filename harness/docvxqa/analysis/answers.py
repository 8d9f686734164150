"""The one plain sentence in which a difference answers a question."""

from collections.abc import Sequence

import numpy as np
from docvxqa.analysis.differences import Difference, Verdict, metric_name, signed

QUANTITIES = {
    "anls": "the score",
    "accuracy": "accuracy",
    "pixel_ratio": "the mask's area",
    "survives": "the share of answers that survive",
    "area_under_curve": "the mean score over all areas",
    "context_recall": "the share of the context that is kept",
    "answer_recall": "the share of the answer that is kept",
    "trade_off": "the score minus the area",
    "mask": "the mask's value",
    "similarity": "the map's likeness to the original",
    "gain": "the lead over the copy",
}


def size(value: float, is_ratio: bool) -> str:
    return f"{abs(value):.0%}" if is_ratio else f"{abs(value):.2f}"


def reach(bound: float, is_ratio: bool) -> str:
    """An interval's end, rounded outwards."""
    if abs(bound) > 10:  # a ratio's interval may have no upper end
        return "any amount"
    return size(max(np.ceil(abs(bound) * 100 - 1e-9), 1) / 100, is_ratio)


def quantity_of(d: Difference) -> str:
    return QUANTITIES.get(d.metric, metric_name(d.metric))


def effect(d: Difference) -> str:
    """What its cause does, as far as its interval shows: "raises accuracy by 0.10"."""
    is_ratio = d.estimate.is_ratio
    low, high = d.estimate.interval()
    end = d.start + d.estimate.value
    if d.is_from_bound:
        return f"leaves {quantity_of(d)} at {end:.2f}, against a bound of {d.start:.2f}"
    levels = "" if np.isnan(end) or is_ratio else f" ({end:.2f} against {d.start:.2f})"
    if d.by_interval == "negligible":
        return f"changes {quantity_of(d)} by less than {reach(max(-low, high), is_ratio)}{levels}"
    if d.by_interval == "inconclusive" and low < 0 < high:
        down, up = reach(low, is_ratio), reach(high, is_ratio)
        return f"may lower {quantity_of(d)} by up to {down}, or raise it by up to {up}{levels}"
    if d.by_interval == "inconclusive":
        return f"changes {quantity_of(d)} by between {signed(low, is_ratio, 2)} and {signed(high, is_ratio, 2)}"
    amount = f"from {d.start:.2f} to {end:.2f}" if levels else f"by {size(d.estimate.value, is_ratio)}"
    return f"{'raises' if d.estimate.value > 0 else 'lowers'} {quantity_of(d)} {amount}"


def answer(needed: Sequence[Difference], verdict: Verdict, stand_in: bool) -> str:
    """Of the differences that all had to hold, the first is the least favourable."""
    d, *others = needed
    cause = d.cause or f"going from the second to the first side of “{d.label}”"
    if verdict == "untestable":
        already = f"{quantity_of(d)} is already {d.start:.2f} before {cause}"
        return f"This run cannot tell: {already}, so it has no room to rise."
    opening = {
        "supported": "Yes",
        "negligible": "No",
        "contradicted": f"No, the opposite {'with these stand-in models' if stand_in else 'in this run'}",
        "inconclusive": "Too close to call",
    }[verdict]
    comparable = all(other.metric == d.metric for other in others)
    rest = ", and by more in each other comparison" if comparable else ", and each other test holds too"
    return f"{opening}: {cause} {effect(d)}{rest if verdict == 'supported' and others else ''}."
