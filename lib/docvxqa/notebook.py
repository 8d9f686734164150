"""What a notebook or a module of your own imports. docs/extending.md shows these names at work."""

from docvxqa.data.example import Example
from docvxqa.evaluation import UNMASKED, Selection
from docvxqa.explainers import Explainer, docvxqa
from docvxqa.grid import Grid
from docvxqa.own_explainers import own_explainer
from docvxqa.readers.base import Batch, Look, stack
from docvxqa.results.statistics import compare, estimate
from docvxqa.study import open_study

__all__ = [
    "UNMASKED",
    "Batch",
    "Example",
    "Explainer",
    "Grid",
    "Look",
    "Selection",
    "compare",
    "docvxqa",
    "estimate",
    "open_study",
    "own_explainer",
    "stack",
]
