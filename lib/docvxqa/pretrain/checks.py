"""What the small models must be able to do for the study to mean anything."""

from collections.abc import Mapping, Sequence

import pandas as pd

from docvxqa.data.example import Example
from docvxqa.evaluation import UNMASKED, Selection, evaluate_batch
from docvxqa.explainers import true_evidence
from docvxqa.grid import Grid
from docvxqa.loading import Prior
from docvxqa.readers.base import Reader
from docvxqa.scoring import evidence_scores
from docvxqa.selecting import Rules

VIEWS = {
    "whole page": UNMASKED,
    "evidence alone": Selection(cut=0.01),
    "evidence removed": Selection(cut=0.01, remove=True),
}
POINTING = {"question's map points at evidence": (0.6, 1.0), "answer's map points at evidence": (0.6, 1.0)}
CLEAN = {"whole page": (0.9, 1.0), "evidence alone": (0.9, 1.0), "evidence removed": (0.0, 0.1)}
RANGES = {"forms": CLEAN | POINTING, "invoices": CLEAN | POINTING, "faded": {"whole page": (0.5, 0.85)} | POINTING}


def pointing(prior: Prior, example: Example) -> list[float]:
    maps = prior(example.load_page(), [example.question, example.gold])
    return [evidence_scores(example, Grid(*m.shape), m.ravel() > 0, m.ravel())["pointing"] for m in maps]


def check_models(reader: Reader, prior: Prior, questions: Mapping[str, Sequence[Example]]) -> pd.DataFrame:
    lines = []
    for name, examples in questions.items():
        trials = {"base": (reader, list(VIEWS.values()))}
        rows = pd.DataFrame(evaluate_batch(reader.prepare(examples), true_evidence(), trials, Rules(), per_pass=100))
        found = {view: rows[rows.setting == selection.name].accuracy.mean() for view, selection in VIEWS.items()}
        found |= dict(pd.DataFrame([pointing(prior, example) for example in examples], columns=list(POINTING)).mean())
        lines += [(name, check, found[check], *bounds) for check, bounds in RANGES[name].items()]
    table = pd.DataFrame(lines, columns=["dataset", "check", "value", "at least", "at most"])
    return table.assign(passed=table.value.between(table["at least"], table["at most"]))
