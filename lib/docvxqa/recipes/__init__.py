"""A recipe selects the method's steps. The `released_` modules do them as the released code does.

Those are written from a description of its behaviour. Each function there has the signature of the clean one that it
replaces, and its docstring starts with the switch's id.
"""

from docvxqa.core.recipe import DEPARTURES, OBJECTIVES, WARM_ONLY, WEIGHTS, Recipe
from docvxqa.recipes.selecting import gradient_clearing_of, objective_of, reads_alike, rules_of

__all__ = [
    "DEPARTURES", "OBJECTIVES", "Recipe", "WARM_ONLY", "WEIGHTS", "gradient_clearing_of", "objective_of",
    "reads_alike", "rules_of",
]  # fmt: skip
