"""Scores of one answer, and of one mask against the true evidence."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from rapidfuzz.distance import Levenshtein
from vxqa.errors import StudyError
from vxqa.example import Example
from vxqa.grid import Grid

ANLS_FLOOR = 0.5
coverage = lru_cache(maxsize=1024)(Grid.coverage)  # every mask of a question meets the same boxes


def match(truths: Sequence[str], prediction: str) -> tuple[float, float]:
    """Exact match and ANLS (Biten et al. 2019) with the best of the truths, letter for letter."""
    if not truths:
        raise StudyError("A question has no answers, so it cannot be scored. Use a labelled split.")
    similarity = max(Levenshtein.normalized_similarity(truth, prediction) for truth in truths)
    return float(prediction in truths), similarity if similarity >= ANLS_FLOOR else 0.0


def score(truths: Sequence[str], prediction: str) -> tuple[float, float]:
    """Accuracy and ANLS, ignoring case and spacing as the DocVQA challenge does."""
    prediction, *truths = (" ".join(text.lower().split()) for text in (prediction, *truths))
    return match(truths, prediction)


def evidence_scores(example: Example, grid: Grid, kept: np.ndarray, values: np.ndarray) -> dict[str, float]:
    """Recall of the answer's and the context's area, IoU by patch, and whether the map peaks in the evidence."""
    if not example.answer_boxes:
        return dict.fromkeys(["answer_recall", "context_recall", "iou", "pointing"], np.nan)
    answer, context = coverage(grid, example.answer_boxes), coverage(grid, example.context_boxes)
    evidence, kept, values = answer + context > 0, grid.page(kept), grid.page(values)
    return {
        "answer_recall": answer[kept].sum() / answer.sum() if answer.any() else np.nan,
        "context_recall": context[kept].sum() / context.sum() if context.any() else np.nan,
        "iou": (kept & evidence).sum() / max((kept | evidence).sum(), 1),
        "pointing": evidence[values == values.max()].mean(),  # tied peaks share the one guess
    }


def survives(answer: str, masked_answer: str) -> float:
    """1 if the masked page gives the whole page's answer. No answer at all cannot survive."""
    return score([answer], masked_answer)[0] if answer.strip() else 0.0
