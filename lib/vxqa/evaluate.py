"""The one evaluation: map, post-process, let a judge answer from what is kept, and score."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from vxqa import postprocess, scoring
from vxqa.grid import Grid
from vxqa.head import logits_of
from vxqa.postprocess import Kept, Maps, Values
from vxqa.reader import Batch, Reader

NO_SEED = -1  # in the rows of a method that draws no random numbers
Threshold = Callable[[Values, Grid, float], Kept]
Measure = Callable[[Batch, Maps], Mapping[str, Sequence[Any]]]  # more columns, with one value per question


@dataclass(frozen=True)
class Explainer:
    """Gives one value for each patch."""

    method: str
    maps: Callable[[Batch], Maps]
    seed: int = NO_SEED
    threshold: Threshold = postprocess.above_value  # the paper's baselines seem to be cut at a value
    questions: int | None = None  # a slow one takes only the first of each data set


@dataclass(frozen=True)
class Rules:
    """How a map becomes a score. The released code's quirks replace these steps."""

    followed_answers: Callable[[Batch], list[str] | None] = lambda batch: None  # the model's own
    threshold: Threshold = postprocess.above_quantile
    inked: Callable[[Tensor], np.ndarray] = postprocess.inked
    box_scores: Callable[[Any, Batch, Maps], Maps] = lambda reader, batch, maps: maps
    top_boxes: Callable[[Kept, Values, Grid, int], Kept] = postprocess.in_best_boxes
    pixel_ratio: Callable[[Kept, Grid], float] = postprocess.pixel_ratio
    score: Callable[[Sequence[str], str], tuple[float, float]] = scoring.score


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
        given = {key: value for key, value in vars(self).items() if value is not None and value is not False}
        return " ".join(f"{key}={str(value).lower()}" for key, value in given.items()) or "unmasked"

    @property
    def numbers(self) -> dict[str, float]:
        given = {"threshold": self.threshold, "cut": self.cut, "area": self.area, "k": self.k}
        return {name: np.nan if value is None else float(value) for name, value in given.items()}


UNMASKED = Selection()


def learned_mask(reader: Reader, head: nn.Module, rules: Rules) -> Explainer:
    @torch.no_grad()
    def maps(batch: Batch) -> Maps:
        look = reader.look(batch, rules.followed_answers(batch))
        return logits_of(head, look, batch).double().sigmoid().cpu().numpy()  # in fp32 its peaks would tie at 1

    return Explainer("docvxqa", maps, threshold=rules.threshold)


def keep(
    selection: Selection, values: Values, scores: Values, ink: Kept, grid: Grid, threshold: Threshold, rules: Rules
) -> Kept:
    kept = page = grid.to_slots(np.ones(grid.page_shape, bool), len(values))
    if selection.area is not None:
        kept = postprocess.equal_area(values, ink | selection.blanks, grid, selection.area, selection.k)
    elif selection.cut is not None:
        kept = page & (values > selection.cut)
    elif selection.threshold is not None:
        kept = threshold(values, grid, selection.threshold) & (ink | selection.blanks)
    if selection.k is not None and selection.area is None:
        kept = rules.top_boxes(kept, scores, grid, selection.k)
    return page & ~kept if selection.remove else kept


def select(
    batch: Batch, maps: Maps, explainer: Explainer, selections: Sequence[Selection], rules: Rules, reader: Reader | None
) -> list[tuple[int, Kept]]:
    """Each page's number in the batch and its kept patches, selection by selection."""
    scores = rules.box_scores(reader, batch, maps) if any(s.k and s.area is None for s in selections) else maps
    pages = list(enumerate(zip(maps, scores, rules.inked(batch.pixels), batch.grids, strict=True)))
    return [(i, keep(selection, *page, explainer.threshold, rules)) for selection in selections for i, page in pages]


def answer_masked(judge: Reader, batch: Batch, masks: Sequence[tuple[int, Kept]], per_pass: int) -> list[str]:
    """Answer for each (page, kept patches). Many settings keep the same patches, and those are read once."""
    keys = [(index, batch.grids[index].page(kept).tobytes()) for index, kept in masks]
    distinct = dict(zip(keys, masks, strict=True))
    whole = [key for key, (index, kept) in distinct.items() if batch.grids[index].page(kept).all()]
    answers = dict(zip(whole, judge.answer(batch.pick([index for index, _ in whole])), strict=True)) if whole else {}
    masked = sorted((key for key in distinct if key not in answers), key=lambda key: distinct[key][1].sum())
    for start in range(0, len(masked), per_pass):
        part = masked[start : start + per_pass]
        pages = batch.pick([index for index, _ in part])
        kept = torch.from_numpy(np.stack([distinct[key][1] for key in part])).to(judge.device)
        answers |= dict(zip(part, judge.answer(pages, (kept | pages.header).float()), strict=True))
    return [answers[key] for key in keys]


def evaluate_batch(
    batch: Batch,
    explainer: Explainer,
    trials: Mapping[str, tuple[Reader | None, Sequence[Selection]]],
    rules: Rules,
    per_pass: int = 100,
    measure: Measure | None = None,
    ask: Callable[..., list[str]] = answer_masked,
    explained: Reader | None = None,  # the model that the maps are about, if it is not the judge
) -> list[dict[str, Any]]:
    """One row for each judge, selection and question. The map is made once; without a judge, nothing answers."""
    maps = np.asarray(explainer.maps(batch))
    more = measure(batch, maps) if measure else {}
    ink = [grid.page(slots) for grid, slots in zip(batch.grids, postprocess.inked(batch.pixels), strict=True)]
    whole = list(enumerate(np.ones(maps.shape, bool)))
    rows = []
    for judge_name, (judge, selections) in trials.items():
        cases = [selection for selection in selections for _ in batch.examples]
        masks = select(batch, maps, explainer, selections, rules, explained or judge)
        answers = ask(judge, batch, whole + masks, per_pass) if judge else [""] * len(whole + masks)
        unmasked, predictions = answers[: len(whole)], answers[len(whole) :]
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
                    "survives": scoring.survives(unmasked[i], prediction) if judge else np.nan,
                    "no_answer": float(not prediction.strip()) if judge else np.nan,
                    **scoring.evidence_scores(example, grid, kept, maps[i]),
                    "ink_kept": (grid.page(kept) & ink[i]).sum() / max(ink[i].sum(), 1),
                    "constant_map": bool(np.ptp(grid.page(maps[i])) == 0),
                    "patch_budget": len(kept),
                    **selection.numbers,
                    "arm": "",
                    "kept": grid.packed(kept),
                    **{name: values[i] for name, values in more.items()},
                }
            )
    return rows
