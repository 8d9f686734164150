"""The study's questions, and the one plain sentence in which a difference answers one."""

import math
from dataclasses import replace

from docvxqa.analysis.differences import Difference, Verdict, metric_name, signed

QUESTIONS = {  # in the order in which they are shown
    "beats-baselines": "Does the mask beat raw attention, rollout and Grad-CAM?",
    "beats-prior": "Does it beat the prior, which sees the gold answer?",
    "explains-the-model": "Does it keep the model's own answer more often than that prior?",
    "minimality-collapses": "Does the minimality term shrink the mask?",
    "minimality-costs": "Does that term cost accuracy?",
    "prior-restores": "Does the prior's term bring accuracy back?",
    "k-monotone": "Do more boxes give better answers?",
    "k3-best": "Are three boxes the best trade-off?",
    "boxes-help": "Does post-processing raise the score?",
    "utility-cost": "Does mask training lower accuracy on whole pages?",
    "decoder-frozen": "Does it matter whether the decoder is frozen?",
    "gamma-beta": "Does following Eq. 3's γ and β lower the score?",
    "gamma-beta-area": "Does following them shrink the mask?",
}
MORE_QUESTIONS = {  # which no matrix has a line for
    "beats-rivals": "Does the mask beat today's rivals, which need no training?",
    "adds-to-teacher": "Does Eq. 3 add anything to a head that only copies its teacher?",
    "fidelity/judge": "Does what Eq. 3 adds depend on who judges the masks?",
}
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
    "gain": "what Eq. 3 adds",
}
GROWTH = (1.25, 1.5, 2, 3, 4, 6, 10, 20, 50, 100, 1000)  # of a run, in search of one that would settle a claim


def size(value: float, is_ratio: bool) -> str:
    return f"{abs(value):.0%}" if is_ratio else f"{abs(value):.2f}"


def what_would_settle(d: Difference, paper_effect: float | None) -> str:
    """The least growth that gives another verdict, if the estimate stays where it is."""
    for more_seeds, more_documents in ((True, False), (False, True), (True, True)):
        for factor in GROWTH if more_seeds and more_documents else GROWTH[:-3]:
            grown = d.estimate.with_more(factor if more_seeds else 1, factor if more_documents else 1)
            if replace(d, estimate=grown).verdict(paper_effect) != "inconclusive":
                needs = [f"{grown.seeds} seeds"] * (more_seeds and grown.seeds > 0)
                needs += [f"{grown.documents:,} documents"] * more_documents
                return f"about {' and '.join(needs)} would settle it"
    return "it would take far more documents to settle it"


def answer(d: Difference, verdict: Verdict, paper_effect: float | None, stand_in: bool, among: int) -> str:
    """`among` counts the differences that all had to hold."""
    is_ratio = d.estimate.is_ratio
    low, high = d.estimate.interval()
    cause = d.cause or f"going from the second to the first side of “{d.label}”"
    quantity = QUANTITIES.get(d.metric, metric_name(d.metric))
    moves = f"{cause} {'raises' if d.estimate.value > 0 else 'lowers'} {quantity} by {size(d.estimate.value, is_ratio)}"
    between = f"{cause} changes {quantity} by between {signed(low, is_ratio, 2)} and {signed(high, is_ratio, 2)}"
    here = "with these stand-in models" if stand_in else "in this run"
    if verdict == "untestable":
        return f"This run cannot tell: {quantity} is already {d.start:.2f} before {cause}, so it has no room to rise."
    if verdict == "negligible":
        bound = max(math.ceil(max(-low, high) * 100 - 1e-9), 1) / 100
        return f"No: {cause} changes {quantity} by less than {size(bound, is_ratio)}."
    if verdict == "contradicted":
        return f"No, the opposite {here}: {moves}."
    if verdict == "inconclusive":
        return f"Too close to call: {between}, and {what_would_settle(d, paper_effect)}."
    if paper_effect is None or low <= paper_effect <= high:
        return f"Yes: {moves}{f', and that is the closest of {among} comparisons' * (among > 1)}."
    if verdict == "not-seen":
        return f"Not {here}: {between}, which rules out the paper's {signed(paper_effect, is_ratio, 2)}."
    than = "smaller" if abs(d.estimate.value) < abs(paper_effect) else "larger"
    return f"Yes: {moves}, a {than} effect than the paper's {size(paper_effect, is_ratio)}."
