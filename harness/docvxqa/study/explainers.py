"""The explainers that a study sets beside the mask: the paper's baselines, today's rivals and the user's own."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from docvxqa.core.settings import BASELINES, RIVALS, SLOW_RIVALS, Settings
from docvxqa.experiment.judging import Judging, page_name
from docvxqa.experiment.rivals import rival_functions
from docvxqa.experiment.user_explainers import from_function, own_explainer
from docvxqa.store.memo import Memo
from docvxqa.store.user_code import cache_key
from vxqa.baselines import baseline, can_give
from vxqa.evaluate import Explainer
from vxqa.example import Example
from vxqa.losses import PriorMaps
from vxqa.reader import Batch, Reader


def baselines(reader: Reader, prior_of: Callable[[Example], PriorMaps]) -> dict[str, Explainer]:
    """Those of the paper's that this reader can give."""
    return {name: baseline(name, reader, prior_of) for name in BASELINES if can_give(reader, name)}


def todays_rivals(reader: Reader, settings: Settings, judging: Judging) -> dict[str, Explainer]:
    functions, found = rival_functions(settings.prior, judging.losses), dict[str, Explainer]()
    for name in (name for name in RIVALS if name in settings.evaluate.rivals):
        count = settings.evaluate.slow_questions if name in SLOW_RIVALS else None
        found[name] = replace(from_function(functions[name], name, reader), questions=count)
    return found


def user_explainer(setting: str, reader: Reader, judging: Judging) -> Explainer:
    """With a `cache_key`, its maps are stored."""
    explainer, memo = own_explainer(setting, reader), Memo(str(cache_key(setting)), judging.folder.parent)

    def stored_maps(batch: Batch) -> np.ndarray:
        def made(places: list[int]) -> list[dict]:
            return [{"map": torch.from_numpy(values)} for values in explainer.maps(batch.pick(places))]

        model = judging.name_of(reader)
        names = [[model, judging.models, page_name(batch, index)] for index in range(len(batch.examples))]
        return np.stack([found["map"] for found in memo.many(made, names)]) if model else explainer.maps(batch)

    return replace(explainer, maps=stored_maps) if cache_key(setting) else explainer
