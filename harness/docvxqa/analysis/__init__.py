"""From rows to intervals and verdicts. Data frames go in, and nothing here needs torch."""

from docvxqa.analysis.answers import effect
from docvxqa.analysis.claims import JUDGE, MASK, Claim, deciding
from docvxqa.analysis.differences import (
    MARGIN,
    MIN_QUESTIONS,
    RULE,
    Difference,
    Untestable,
    area_ratio,
    difference,
    differences_table,
    metric_name,
)
from docvxqa.analysis.fields import score_of, with_authors_boxes
from docvxqa.analysis.paper import SOURCE_NOTE
from docvxqa.analysis.statistics import compare, estimate
from docvxqa.analysis.summary import summarise
from docvxqa.core.columns import ARM, COLUMNS, MATCHED, MATCHED_TO_MASK, METRICS, QUESTION, SELECTION
from docvxqa.core.settings import BASELINES, RIVALS

__all__ = [
    "ARM", "BASELINES", "COLUMNS", "JUDGE", "MARGIN", "MASK", "MATCHED", "MATCHED_TO_MASK", "METRICS", "MIN_QUESTIONS",
    "QUESTION", "RIVALS", "RULE", "SELECTION", "SOURCE_NOTE", "Claim", "Difference", "Untestable", "area_ratio",
    "compare", "deciding", "difference", "differences_table", "effect", "estimate", "metric_name", "score_of",
    "summarise", "with_authors_boxes",
]  # fmt: skip
