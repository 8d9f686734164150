"""From rows to intervals and verdicts. Data frames go in, and nothing here needs torch."""

from docvxqa.analysis.claims import JUDGE, MASK, Claim
from docvxqa.analysis.paper import SOURCE_NOTE
from docvxqa.analysis.statistics import compare, estimate
from docvxqa.analysis.summary import summarise
from docvxqa.analysis.verdicts import RULE, Difference, difference, differences_table
from docvxqa.core.columns import ARM, COLUMNS, METRICS, QUESTION, SELECTION
from docvxqa.core.settings import BASELINES, RIVALS

__all__ = [
    "ARM", "BASELINES", "RIVALS",
    "COLUMNS", "Claim", "Difference", "JUDGE", "MASK", "METRICS", "QUESTION", "RULE", "SELECTION",
    "SOURCE_NOTE", "compare", "difference", "differences_table", "estimate", "summarise",
]  # fmt: skip
