"""The seven controls. Each shows the set-up an effect that is known to be there, and says whether it is seen.

Their bounds were fixed before any test row was looked at. On real pages, a judge's bounds are shares of its ANLS on
whole pages.
"""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from docvxqa.analysis.claims import CONTROL_COLUMNS
from docvxqa.analysis.verdicts import MIN_DOCUMENTS
from docvxqa.core.grid import Box
from docvxqa.core.reader import Reader
from docvxqa.data.generated import GENERATED
from docvxqa.experiment.explainers import noise, true_evidence
from docvxqa.method.postprocess import Maps, equal_area
from docvxqa.models.words import WordReader
from docvxqa.notebook import UNMASKED, Batch, Example, Explainer, Grid, Selection, compare

TENTH = 0.1
RANDOM_SHARE = 0.25  # of the page, beside the evidence
DAMAGE = 0.5  # noise on each of the decoder's matrices, as a share of its standard deviation
FREEZING_COMPARISONS = 9  # the freezing notebook widens its intervals for three arms and three scores
RELATIONS = {"≥": operator.ge, "≤": operator.le, "<": operator.lt}


@dataclass(frozen=True)
class Part:
    """One measurement. A control passes on a data set if all its parts do."""

    id: str
    dataset: str
    part: str
    value: float
    relation: str
    bound: float


def showing(boxes: Callable[[Example], Sequence[Box]], at_random: float = 0.0) -> tuple[Explainer, Selection]:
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
    "values": showing(lambda e: e.value_boxes),
    "removed": (showing(lambda e: e.evidence_boxes)[0], Selection(cut=0.5, remove=True)),
}


def judge_parts(rows: pd.DataFrame) -> Iterator[Part]:
    """From the rows of `VIEWS`, each named in the column `view`."""
    for name, own in rows.groupby("dataset", sort=False):
        generated = name in GENERATED
        scores = own.groupby("view")["accuracy" if generated else "anls"].mean()
        scale = 1.0 if generated else scores["whole"]
        yield Part("judge-evidence", name, "whole", scores["whole"], "≥", 0.9 if generated else 0.1)
        for view in ("evidence", "evidence+values", "evidence+labels", "evidence+random"):
            yield Part("judge-evidence", name, view, scores[view], "≥", 0.9 * scale)
        yield Part("judge-context", name, "values", scores["values"], "≤", 0.6 * scale)
        # A real reader can guess some answers, and ANLS gives part marks.
        yield Part("judge-removed", name, "removed", scores["removed"], "≤", 0.05 if generated else 0.2 * scale)


def teacher_scores(batch: Batch, maps: Maps) -> dict[str, Sequence[float]]:
    """The share of the asked labels that a map's best tenth touches, and its means on them and on rival values."""
    lines = []
    for example, grid, values in zip(batch.examples, batch.grids, maps, strict=True):
        best = grid.page(equal_area(values, np.ones(len(values), bool), grid, TENTH))
        touched = np.mean([grid.coverage([box])[best].any() for box in example.context_boxes])
        areas = [grid.coverage(boxes) for boxes in (example.context_boxes, example.rival_boxes)]
        lines.append([touched, *(np.average(grid.page(values), weights=a) if a.any() else np.nan for a in areas)])
    return dict(zip(("labels_touched", "on_labels", "on_rivals"), zip(*lines, strict=True), strict=True))


def teacher_parts(rows: pd.DataFrame) -> Iterator[Part]:
    for name, own in rows.groupby("dataset", sort=False):
        yield Part("teacher", name, "labels touched", own.labels_touched.mean(), "≥", 0.9)
        yield Part("teacher", name, "labels ÷ rivals", own.on_labels.mean() / max(own.on_rivals.mean(), 1e-6), "≥", 2)


def learnable_parts(rows: pd.DataFrame) -> Iterator[Part]:
    for name, own in rows.groupby("dataset", sort=False):
        yield Part("learnable", name, "context recall", own.context_recall.mean(), "≥", 0.8)


def converged_parts(losses: Mapping[str, tuple[float, float]]) -> Iterator[Part]:
    """From each data set's validation loss after some training, and after twice as much."""
    for name, (short, long) in losses.items():
        yield Part("converged", name, "fall in validation loss", 1 - long / short, "<", 0.05)


@torch.no_grad()
def damage_decoder(reader: Reader) -> None:
    """The same damage for every training seed, as a switch is the same for each."""
    generator = torch.Generator().manual_seed(0)
    decoder = reader.t5.model.decoder.block if isinstance(reader, WordReader) else reader.decoder  # adapter and all
    for weight in decoder.parameters():
        if weight.ndim == 2:
            weight.add_(DAMAGE * weight.std() * torch.randn(weight.shape, generator=generator).to(weight))


def sensitive_parts(rows: pd.DataFrame) -> Iterator[Part]:
    """From rows whose `view` is `damaged` or `intact`. With too few documents nothing counts as detected."""
    for name, own in rows.groupby("dataset", sort=False):
        change = compare(own[own.view == "damaged"], own[own.view == "intact"], "anls")
        highest = change.interval(FREEZING_COMPARISONS)[1] if change.documents >= MIN_DOCUMENTS else 1.0
        yield Part("sensitive", name, "upper end of the change in ANLS", highest, "<", 0)


def parts_table(parts: Sequence[Part]) -> pd.DataFrame:
    table = pd.DataFrame(parts, columns=list(Part.__annotations__))
    table["passed"] = np.array([RELATIONS[part.relation](part.value, part.bound) for part in parts], bool)
    return table.dropna(subset="value")


def controls_table(parts: pd.DataFrame) -> pd.DataFrame:
    """One line for each control and data set: that of its weakest part."""
    room = (parts.value - parts.bound).abs() / parts.bound.where(parts.bound > 0, 1)
    ranked = parts.assign(room=room.where(parts.passed, -room)).sort_values(["passed", "room"], kind="stable")
    return ranked.drop_duplicates(["id", "dataset"]).sort_index()[CONTROL_COLUMNS]
