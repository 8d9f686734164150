"""What the controls show the models, and what they do to them. `analysis/controls.py` judges the rows."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import torch
from docvxqa.core.recipe import Recipe
from docvxqa.experiment.explainers import docvxqa, noise, true_evidence
from docvxqa.models.words import WordReader
from docvxqa.study.study import Study
from vxqa.evaluate import UNMASKED, Explainer, Selection
from vxqa.example import Example
from vxqa.grid import Box, Grid
from vxqa.postprocess import Maps, equal_area
from vxqa.reader import Batch, Reader

RANDOM_SHARE = 0.25  # of the page, beside the evidence
DAMAGE = 0.5  # noise on each of the decoder's matrices, as a share of its standard deviation


def showing(boxes: Callable[[Example], Sequence[Box]], at_random: float = 0) -> tuple[Explainer, Selection]:
    def shown(example: Example, grid: Grid) -> np.ndarray:
        return ((grid.coverage(boxes(example)) > 0) | (noise(0, example, grid) < at_random)).astype(float)

    def maps(batch: Batch) -> Maps:  # not stretched to [0, 1], which would hide a page that is shown whole
        pages = zip(batch.grids, map(shown, batch.examples, batch.grids), strict=True)
        return np.stack([grid.to_slots(page, batch.real.shape[1]) for grid, page in pages])

    return Explainer("evidence", maps), Selection(cut=0.5)


VIEWS = {  # of a page, for the judge
    "whole": (true_evidence(), UNMASKED),
    "evidence": showing(lambda e: e.evidence_boxes),
    "evidence+values": showing(lambda e: e.evidence_boxes + e.value_boxes),
    "evidence+labels": showing(lambda e: e.evidence_boxes + e.label_boxes),
    "evidence+random": showing(lambda e: e.evidence_boxes, RANDOM_SHARE),
    "answer": showing(lambda e: e.answer_boxes),
    "values": showing(lambda e: e.value_boxes),
    "removed": (showing(lambda e: e.evidence_boxes)[0], Selection(cut=0.5, remove=True)),
}


def can_show(view: str, example: Example) -> bool:
    """Without its boxes a view would be an empty page, or the evidence once more, and would test nothing."""
    if "values" in view:
        return bool(example.rival_boxes)
    return "labels" not in view or bool(example.label_boxes)


def judge_views(study: Study, labelled: Sequence[Example], recipe: Recipe) -> pd.DataFrame:
    """What the base model, reading as this recipe does, answers from each view."""
    parts = []
    for view, (explainer, selection) in VIEWS.items():
        if examples := [example for example in labelled if can_show(view, example)]:
            options = {"examples": examples, "recipe": recipe, "control": "judge", "view": view}
            parts.append(study.evaluate(explainer, [selection], **options))  # type: ignore[arg-type]
    return pd.concat(parts).assign(strict=study.settings.controls.giveaway)


def end_and_halfway(study: Study, objective: str, recipe: Recipe, seed: int, boxes: bool = False) -> pd.DataFrame:
    """A run's scores on validation pages, with its weights from the last step and from half time.

    With `boxes`, also at the paper's threshold and k, which decide the audit's claims.
    """
    own = [Selection(cut=0.5), study.headline] if boxes else [Selection(cut=0.5)]
    areas = [Selection(area=area) for area in study.deciding_areas] if objective not in ("S", "S+M") else []
    parts = []
    for view in ("end", "halfway"):
        run = study.run(objective, recipe, seed, "halfway" if view == "halfway" else "last").with_authors_boxes()
        options = {"run": run, "examples": study.held_out, "control": "converged", "objective": objective, "view": view}
        parts.append(study.evaluate(docvxqa(run), areas, own, **options))  # type: ignore[arg-type]
    return pd.concat(parts)


def teacher_scores(batch: Batch, maps: Maps, area: float) -> dict[str, Sequence[float]]:
    """The share of the asked labels that a map's best `area` touches, and its means on them and on rival values."""
    lines = []
    for example, grid, values in zip(batch.examples, batch.grids, maps, strict=True):
        best = grid.page(equal_area(values, np.ones(len(values), bool), grid, area))
        touched = np.mean([grid.coverage([box])[best].any() for box in example.context_boxes] or np.nan)
        areas = [grid.coverage(boxes) for boxes in (example.context_boxes, example.rival_boxes)]
        lines.append([touched, *(np.average(grid.page(values), weights=a) if a.any() else np.nan for a in areas)])
    return dict(zip(("labels_touched", "on_labels", "on_rivals"), zip(*lines, strict=True), strict=True))


@torch.no_grad()
def damage_decoder(reader: Reader) -> None:
    """The same damage for every training seed, as a switch is the same for each."""
    generator = torch.Generator().manual_seed(0)
    decoder = reader.t5.model.decoder.block if isinstance(reader, WordReader) else reader.decoder  # adapter and all
    for weight in decoder.parameters():
        if weight.ndim == 2:
            weight.add_(DAMAGE * weight.std() * torch.randn(weight.shape, generator=generator).to(weight))
