"""What a notebook or a module of your own imports. docs/extending.md shows these names at work."""

from docvxqa.analysis import Claim, compare, difference, estimate
from docvxqa.core.errors import StudyError
from docvxqa.core.example import Example
from docvxqa.core.folders import find_modules_beside_notebooks
from docvxqa.core.grid import Grid
from docvxqa.core.reader import Batch, Look, stack
from docvxqa.data.words import words_of
from docvxqa.experiment.evaluation import UNMASKED, Selection
from docvxqa.experiment.explainers import Explainer, docvxqa
from docvxqa.experiment.own_explainers import own_explainer
from docvxqa.models.word_pages import word_shares
from docvxqa.study import open_study

__all__ = [
    "UNMASKED", "Batch", "Claim", "Example", "Explainer", "Grid", "Look", "Selection", "StudyError",
    "compare", "difference", "docvxqa", "estimate", "open_study", "own_explainer", "stack", "word_shares", "words_of",
]  # fmt: skip

find_modules_beside_notebooks()  # Jupyter starts in the notebook's folder, but papermill in its caller's
