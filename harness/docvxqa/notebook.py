"""What a notebook or a module of your own imports. docs/extending.md shows these names at work."""

from docvxqa.analysis import Claim, compare, difference, estimate
from docvxqa.core.errors import StudyError
from docvxqa.core.folders import find_modules_beside_notebooks
from docvxqa.data.words import words_of
from docvxqa.experiment.explainers import docvxqa
from docvxqa.experiment.user_explainers import own_explainer
from docvxqa.models.word_pages import word_shares
from docvxqa.study.study import open_study
from vxqa.evaluate import UNMASKED, Explainer, Selection
from vxqa.example import Example
from vxqa.grid import Grid
from vxqa.reader import Batch, Look, stack

__all__ = [
    "UNMASKED", "Batch", "Claim", "Example", "Explainer", "Grid", "Look", "Selection", "StudyError",
    "compare", "difference", "docvxqa", "estimate", "open_study", "own_explainer", "stack", "word_shares", "words_of",
]  # fmt: skip

find_modules_beside_notebooks()  # Jupyter starts in the notebook's folder, but papermill in its caller's
