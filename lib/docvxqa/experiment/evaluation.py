"""The one evaluation: map, post-process, let a judge answer from what is kept, and score."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from docvxqa.core.columns import SELECTION
from docvxqa.core.grid import Grid
from docvxqa.core.reader import Batch, Reader
from docvxqa.experiment.explainers import Explainer
from docvxqa.method.postprocess import Kept, Maps, Values, equal_area, inked
from docvxqa.method.scoring import evidence_scores, survives
from docvxqa.recipes.selecting import Rules, Threshold
from docvxqa.store.processes import chunks

Measure = Callable[[Batch, Maps], Mapping[str, Sequence[Any]]]  # more columns, with one value per question


@dataclass(frozen=True)
class Selection:
    """Which patches of a map are kept. With nothing set, the whole page."""

    threshold: float | None = None  # by the explainer's rule, then blank patches are dropped
    cut: float | None = None  # every patch above this value, blank or not
    area: float | None = None  # exactly this share of the page
    k: int | None = None  # at most this many boxes
    blanks: bool = False  # blank patches are treated like any other
    remove: bool = False  # hide the selected patches and keep the rest

    @property
    def name(self) -> str:
        parts = [f"{key}={str(value).lower()}" for key, value in vars(self).items() if value]
        return " ".join(parts) or "unmasked"


UNMASKED = Selection()


def keep(
    selection: Selection, values: Values, scores: Values, ink: Kept, grid: Grid, threshold: Threshold, rules: Rules
) -> Kept:
    page = grid.to_slots(np.ones(grid.page_shape, bool), len(values))
    if selection.area is not None:
        kept = equal_area(values, ink | selection.blanks, grid, selection.area, selection.k)
    elif selection.cut is not None:
        kept = page & (values > selection.cut)
    elif selection.threshold is not None:
        kept = threshold(values, grid, selection.threshold) & (ink | selection.blanks)
        kept = rules.top_boxes(kept, scores, grid, selection.k) if selection.k else kept
    else:
        kept = page
    return page & ~kept if selection.remove else kept


def select(
    batch: Batch, maps: Maps, explainer: Explainer, selections: Sequence[Selection], rules: Rules, reader: Reader | None
) -> list[tuple[int, Kept]]:
    """Each page's number in the batch and its kept patches, selection by selection."""
    scores = rules.box_scores(reader, batch, maps) if any(s.threshold and s.k for s in selections) else maps
    pages = list(enumerate(zip(maps, scores, rules.inked(batch.pixels), batch.grids, strict=True)))
    return [(i, keep(selection, *page, explainer.threshold, rules)) for selection in selections for i, page in pages]


def answer_masked(
    judge: Reader, batch: Batch, masks: Sequence[tuple[int, Kept]], per_pass: int, unmasked: Sequence[str] = ()
) -> list[str]:
    """Answer for each (page, kept patches). Many settings keep the same patches, and those are read once."""
    keys = [(index, batch.grids[index].page(kept).tobytes()) for index, kept in masks]
    answers = {(i, np.ones(batch.grids[i].page_shape, bool).tobytes()): answer for i, answer in enumerate(unmasked)}
    unread = {key: mask for key, mask in zip(keys, masks, strict=True) if key not in answers}
    distinct = sorted(unread.items(), key=lambda item: item[1][1].sum())
    for part in chunks(distinct, per_pass):
        pages = batch.pick([index for _, (index, _) in part])
        kept = torch.from_numpy(np.stack([kept for _, (_, kept) in part])).to(judge.device)
        answers |= dict(zip([key for key, _ in part], judge.answer(pages, (kept | pages.header).float()), strict=True))
    return [answers[key] for key in keys]


def evaluate_batch(
    batch: Batch,
    explainer: Explainer,
    trials: Mapping[str, tuple[Reader | None, Sequence[Selection]]],
    rules: Rules,
    per_pass: int,
    measure: Measure | None = None,
    answer_unmasked: Callable[[Reader, Batch], list[str]] = lambda judge, batch: judge.answer(batch),
    explained: Reader | None = None,  # the model that the maps are about, if it is not the judge
) -> list[dict[str, Any]]:
    """One row for each judge, selection and question. The map is made once; without a judge, nothing answers."""
    maps = np.asarray(explainer.maps(batch))
    more = measure(batch, maps) if measure else {}
    ink = [grid.page(slots) for grid, slots in zip(batch.grids, inked(batch.pixels), strict=True)]
    rows = []
    for judge_name, (judge, selections) in trials.items():
        cases = [selection for selection in selections for _ in batch.examples]
        masks = select(batch, maps, explainer, selections, rules, explained or judge)
        unmasked = answer_unmasked(judge, batch) if judge else []
        predictions = answer_masked(judge, batch, masks, per_pass, unmasked) if judge else [""] * len(masks)
        for selection, (i, kept), prediction in zip(cases, masks, predictions, strict=True):
            example, grid = batch.examples[i], batch.grids[i]
            accuracy, anls = rules.score(example.answers, prediction) if judge else (np.nan, np.nan)
            rows.append(
                {
                    "dataset": example.dataset,
                    "method": explainer.method,
                    "setting": selection.name,
                    "judge": judge_name,
                    "seed": explainer.seed,
                    "question_id": example.question_id,
                    "document_id": example.document_id,
                    "prediction": prediction,
                    "accuracy": accuracy,
                    "anls": anls,
                    "pixel_ratio": rules.pixel_ratio(kept, grid),
                    "survives": survives(unmasked[i], prediction) if judge else np.nan,
                    "no_answer": float(not prediction.strip()) if judge else np.nan,
                    **evidence_scores(example, grid, kept, maps[i]),
                    "ink_kept": (grid.page(kept) & ink[i]).sum() / max(ink[i].sum(), 1),
                    "patch_budget": len(kept),
                    **{name: float(getattr(selection, name) or np.nan) for name in SELECTION},
                    "arm": "",
                    "kept": grid.packed(kept),
                    **{name: values[i] for name, values in more.items()},
                }
            )
    return rows
