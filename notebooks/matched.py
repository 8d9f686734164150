"""Maps that are cut so as to keep the same mean area as another. Each cut is found on validation pages."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from docvxqa.core.columns import MATCHED, MATCHED_TO_MASK
from docvxqa.experiment.explainers import random
from docvxqa.experiment.matching import matching_cut
from docvxqa.experiment.runs import Run
from docvxqa.notebook import Example, Explainer, Selection, docvxqa
from docvxqa.recipes import rules_of
from docvxqa.study.study import Study
from vxqa.postprocess import above_value

PRIOR_THRESHOLD = Selection(threshold=0.5)  # the paper's


def at_area(
    study: Study, explainer: Explainer, area: float, examples: Sequence[Example], run: Run | None
) -> pd.DataFrame:
    """The base model answers the test questions."""
    reader, recipe = (run.reader, run.recipe) if run else (study.base(), study.settings.recipe)
    cut = matching_cut(explainer, area, study.held_out, reader, rules_of(recipe), study.settings.evaluate.batch_size)
    rows = study.evaluate(explainer, base=[Selection(threshold=cut)], run=run, examples=examples)
    return rows.assign(threshold=np.nan, cut=cut)


def at_matched_area(study: Study, run: Run, examples: Sequence[Example]) -> pd.DataFrame:
    """The mask, at the mean area that the prior keeps at its own threshold."""
    if not study.held_out:
        return pd.DataFrame()
    prior = study.baselines(run.recipe)["prior"]
    area = study.evaluate(prior, unjudged=[PRIOR_THRESHOLD], examples=study.held_out, recipe=run.recipe).pixel_ratio
    mask = replace(docvxqa(run), threshold=above_value)
    return at_area(study, mask, area.mean(), examples, run).assign(setting=MATCHED)


def headline_area(study: Study, seed: int) -> float:
    run = study.run("S+M+TI", study.settings.recipe, seed).with_authors_boxes()
    return study.evaluate(docvxqa(run), unjudged=[study.headline], run=run, examples=study.held_out).pixel_ratio.mean()


def at_masks_area(study: Study, baseline: Explainer, area: float) -> pd.DataFrame:
    """Faint noise breaks ties, or a map with many zeros, such as Grad-CAM's, could not keep as much as the mask."""
    untied = replace(baseline, maps=lambda batch: (1 - 1e-6) * baseline.maps(batch) + 1e-6 * random(0).maps(batch))
    return at_area(study, untied, area, study.data.test, None).assign(setting=MATCHED_TO_MASK)
