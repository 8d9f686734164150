"""The controls that concern the small models alone, so that unfit weights are never shipped."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from docvxqa.analysis.controls import parts_table
from docvxqa.core.settings import ControlSettings
from docvxqa.models.loading import Prior
from docvxqa.study.probes import VIEWS, teacher_scores
from vxqa.baselines import baseline
from vxqa.evaluate import UNMASKED, Rules, evaluate_batch
from vxqa.example import Example
from vxqa.losses import PriorMaps
from vxqa.reader import Reader


def check_models(reader: Reader, prior: Prior, examples: Sequence[Example]) -> pd.DataFrame:
    batch = reader.prepare(examples)
    judged = pd.concat(
        pd.DataFrame(evaluate_batch(batch, explainer, {"base": (reader, [selection])}, Rules(), 50)).assign(view=view)
        for view, (explainer, selection) in VIEWS.items()
    )
    teacher = baseline("prior", reader, lambda e: PriorMaps(*prior(e, [e.question, e.gold])))
    measure = partial(teacher_scores, area=ControlSettings().area)
    taught = pd.DataFrame(evaluate_batch(batch, teacher, {"none": (None, [UNMASKED])}, Rules(), 50, measure))
    return parts_table(pd.concat([judged.assign(control="judge", strict=True), taught.assign(control="teacher")]))
