"""The mask at the mean area that the prior keeps at its own threshold. Table 1 and the audit both measure it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from docvxqa.core.columns import MATCHED
from docvxqa.experiment.matching import matching_cut
from docvxqa.experiment.runs import Run
from docvxqa.notebook import Example, Selection, docvxqa
from docvxqa.recipes import rules_of
from docvxqa.study.study import Study
from vxqa.postprocess import above_value

PRIOR_THRESHOLD = Selection(threshold=0.5)  # the paper's


def at_matched_area(study: Study, run: Run, examples: Sequence[Example]) -> pd.DataFrame:
    """The cut is found on validation pages, and the base model answers the test questions."""
    if not study.held_out:
        return pd.DataFrame()
    prior = study.baselines()["prior"]
    area = study.evaluate(prior, unjudged=[PRIOR_THRESHOLD], examples=study.held_out, recipe=run.recipe).pixel_ratio
    mask = replace(docvxqa(run), threshold=above_value, source=f"{docvxqa(run).source} by value")
    batch_size = study.settings.evaluate.batch_size
    cut = matching_cut(mask, area.mean(), study.held_out, run.reader, rules_of(run.recipe), batch_size)
    rows = study.evaluate(mask, base=[Selection(threshold=cut)], run=run, examples=examples)
    return rows.assign(setting=MATCHED, threshold=np.nan, cut=cut)
