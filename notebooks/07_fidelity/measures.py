"""Further columns for the fidelity studies' rows."""

from collections.abc import Sequence

import numpy as np
from docvxqa.data.words import holds
from docvxqa.notebook import Batch, Example, Explainer, Grid, words_of
from rapidfuzz.distance import Levenshtein
from scipy.stats import spearmanr
from vxqa.evaluate import Measure
from vxqa.postprocess import Maps, inked
from vxqa.reader import Reader
from vxqa.scoring import score


def rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Spearman's; 0 if either map is flat."""
    if len(first) < 2 or not (np.ptp(first) and np.ptp(second)):
        return 0.0
    return float(spearmanr(first, second).statistic)


def similarity_to(original: Explainer) -> Measure:
    """Over inked patches only: any map tells ink from paper, and that is not what is asked."""

    def measure(batch: Batch, maps: Maps) -> dict[str, Sequence[float]]:
        compared = inked(batch.pixels) & ~batch.header.cpu().numpy()
        pairs = zip(maps, original.maps(batch), compared, strict=True)
        return {"similarity": [rank_correlation(new[where], old[where]) for new, old, where in pairs]}

    return measure


def what_was_said(example: Example, grid: Grid, answer: str, mask: np.ndarray) -> tuple[str, float, float]:
    """How an answer came about, and the mask on the field that is most like it and on the gold one."""
    is_right = score(example.answers, answer)[0]
    if not example.value_boxes:
        return "right" if is_right else "wrong", np.nan, np.nan
    gold, words = example.answer_boxes[0], words_of(example)
    fields = {box: " ".join(w.text for w in words if holds(box, w)) for box in (gold, *example.rival_boxes)}
    likeness = {box: Levenshtein.normalized_similarity(text, answer) for box, text in fields.items()}
    said = max(likeness, key=lambda box: (likeness[box], box == gold))
    wrong = "unclear" if likeness[said] < 0.5 else "misread" if said == gold else "another field"
    on_said, on_gold = (float(mask[grid.coverage([box]) > 0].max(initial=0)) for box in (said, gold))
    return "right" if is_right else wrong, on_said, on_gold


def said_or_gold(reader: Reader) -> Measure:
    def measure(batch: Batch, maps: Maps) -> dict[str, Sequence]:
        masks = [grid.page(values) for grid, values in zip(batch.grids, maps, strict=True)]
        columns = zip(*map(what_was_said, batch.examples, batch.grids, reader.answer(batch), masks), strict=True)
        return dict(zip(("outcome", "mask_on_said", "mask_on_gold"), columns, strict=True))

    return measure
