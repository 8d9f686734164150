"""The explainers that a study sets beside the mask: the paper's baselines, today's rivals and the user's own."""

from collections.abc import Callable
from dataclasses import replace

from docvxqa.core.settings import BASELINES, RIVALS, SLOW_RIVALS, Settings
from docvxqa.experiment.rivals import rival_functions
from docvxqa.experiment.user_explainers import from_function, own_explainer
from docvxqa.store.user_code import cache_key
from vxqa.baselines import baseline, can_give
from vxqa.evaluate import Explainer
from vxqa.example import Example
from vxqa.losses import PriorMaps
from vxqa.reader import Reader


def baselines(reader: Reader, prior_of: Callable[[Example], PriorMaps]) -> dict[str, Explainer]:
    """Those of the paper's that this reader can give."""
    names = [name for name in BASELINES if can_give(reader, name)]
    return {name: replace(baseline(name, reader, prior_of), source="base") for name in names}


def todays_rivals(reader: Reader, settings: Settings) -> dict[str, Explainer]:
    functions, found = rival_functions(settings.prior), dict[str, Explainer]()
    for name in (name for name in RIVALS if name in settings.evaluate.rivals):
        count = settings.evaluate.slow_questions if name in SLOW_RIVALS else None
        found[name] = replace(from_function(functions[name], name, reader), source="base", questions=count)
    return found


def user_explainers(reader: Reader, settings: Settings) -> dict[str, Explainer]:
    functions = settings.evaluate.functions.items()
    return {name: replace(own_explainer(setting, reader), source=cache_key(setting)) for name, setting in functions}
