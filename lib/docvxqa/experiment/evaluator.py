"""Measures each row once. Stored rows are named after this module, with all that it imports.

A file holds one explainer's rows on a few batches of questions, for every judge and selection that has been asked for.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd
from docvxqa.core.errors import StudyError
from docvxqa.core.example import Example
from docvxqa.core.reader import Batch, Reader
from docvxqa.core.recipe import Recipe
from docvxqa.core.settings import EvaluateSettings
from docvxqa.data.fingerprints import examples_fingerprint
from docvxqa.experiment.evaluation import Measure, Selection, evaluate_batch
from docvxqa.experiment.explainers import Explainer
from docvxqa.experiment.prefetching import prefetched
from docvxqa.recipes.selecting import rules_of
from docvxqa.store.edits import refuse_edited_code
from docvxqa.store.files import fingerprint
from docvxqa.store.processes import chunks, my_share, process, progress, wait_for_everyone
from docvxqa.store.rows import read_rows, write_rows

BATCHES_PER_FILE = 5
Case = tuple[str, Selection]  # a judge's name, and what it is shown


@dataclass(frozen=True)
class Arm:
    """One explainer, and who answers from its masks."""

    explainer: Explainer
    recipe: Recipe
    explained: Reader
    judges: Mapping[str, Reader | None]
    measure: Measure | None
    about: Any  # what else its rows depend on, such as its run
    label: str


def stored_rows(path: Path) -> pd.DataFrame | None:
    """A file that is missing or damaged is simply measured."""
    try:
        return read_rows(path)
    except StudyError:
        return None


@dataclass
class Evaluator:
    name: str  # all that every row depends on
    folder: Path | None  # without one, nothing is kept or trusted
    settings: EvaluateSettings
    loaders: int = 0
    counts: Counter[str] = field(default_factory=Counter)  # of rows: `measured` now, and `asked` for
    unmasked: WeakKeyDictionary[Reader, dict[tuple, list[str]]] = field(default_factory=WeakKeyDictionary)
    part_names: dict[tuple[int, ...], tuple[str, list[Example]]] = field(default_factory=dict)

    def answer_unmasked(self, judge: Reader, batch: Batch) -> list[str]:
        """Remembered by the whole batch, since rounding may depend on a page's neighbours in it."""
        known = self.unmasked.setdefault(judge, {})
        if (key := tuple(batch.examples)) not in known:
            known[key] = judge.answer(batch)
        return known[key]

    def part_name(self, part: list[Example]) -> str:
        if (key := tuple(map(id, part))) not in self.part_names:
            self.part_names[key] = examples_fingerprint(part), part  # held, so that no other question takes its id
        return self.part_names[key][0]

    def measured(self, arm: Arm, cases: Sequence[Case], part: list[Example]) -> pd.DataFrame:
        names = dict.fromkeys(name for name, _ in cases)
        trials = {name: (arm.judges[name], [shown for judge, shown in cases if judge == name]) for name in names}
        in_order = [repr((name, shown)) for name, (_, selections) in trials.items() for shown in selections]
        options = (rules_of(arm.recipe), self.settings.masks_per_pass, arm.measure, self.answer_unmasked, arm.explained)
        turns = [[batch] for batch in chunks(part, self.settings.batch_size)]
        ahead = prefetched(arm.explained, range(len(turns)), turns.__getitem__, self.loaders)
        rows = []
        for turn, (batch,) in enumerate(progress(ahead, "questions", total=len(turns))):
            found = evaluate_batch(batch, arm.explainer, trials, *options)
            labels = [case for case in in_order for _ in batch.examples]
            rows += [row | {"_turn": turn, "_case": case} for row, case in zip(found, labels, strict=True)]
        self.counts["measured"] += len(rows)
        return pd.DataFrame(rows)

    def part_rows(self, arm: Arm, cases: Sequence[Case], part: list[Example], path: Path) -> pd.DataFrame:
        """Batch by batch, and in each case by case, whichever of them were stored before."""
        rows = stored_rows(path)
        have = set() if rows is None else set(rows["_case"])
        if missing := [case for case in cases if repr(case) not in have]:
            rows = pd.concat([rows, self.measured(arm, missing, part)], ignore_index=True)
            if self.folder:
                refuse_edited_code()
            write_rows(path, rows)
        assert rows is not None, "no selection was asked for"
        places = rows["_case"].map({repr(case): place for place, case in enumerate(cases)})
        asked = rows.assign(_case=places).dropna(subset="_case").sort_values(["_turn", "_case"], kind="stable")
        return asked.drop(columns=["_turn", "_case"])

    def rows(self, arm: Arm, cases: Sequence[Case], examples: Sequence[Example]) -> pd.DataFrame:
        """The work is shared among processes and stored as it goes, so that it continues where it stopped."""
        cases = list(dict.fromkeys(cases))
        explainer = arm.explainer
        about = [self.name, explainer.method, explainer.seed, explainer.source, arm.recipe.model_dump(), arm.about]
        parts = chunks(examples, self.settings.batch_size * BATCHES_PER_FILE)
        with TemporaryDirectory() as scratch:
            paths = [Path(self.folder or scratch, f"{fingerprint(about, self.part_name(p))}.parquet") for p in parts]
            work = list(zip(parts, paths, strict=True))
            found = [self.part_rows(arm, cases, *job) for job in progress(my_share(work), arm.label)]
            if process().num_processes > 1:
                wait_for_everyone()
                found = [self.part_rows(arm, cases, *job) for job in work]
        self.counts["asked"] += len(cases) * len(examples)
        return pd.concat(found, ignore_index=True)
