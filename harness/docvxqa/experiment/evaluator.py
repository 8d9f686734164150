"""Measures each row once.

A file holds one explainer's rows on a few batches of questions, for every judge and selection that has been asked for.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from docvxqa.core.errors import StudyError
from docvxqa.core.recipe import Recipe
from docvxqa.core.settings import EvaluateSettings
from docvxqa.data.fingerprints import examples_fingerprint
from docvxqa.experiment.prefetching import prefetched
from docvxqa.recipes import rules_of
from docvxqa.store.files import fingerprint
from docvxqa.store.processes import chunks, gathered, my_share, progress
from docvxqa.store.rows import read_rows, write_rows
from vxqa.evaluate import Explainer, Measure, Selection, evaluate_batch
from vxqa.example import Example
from vxqa.reader import Batch, Reader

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


def stored_rows(path: Path) -> pd.DataFrame:
    """A file that is missing or damaged is simply measured."""
    try:
        return read_rows(path)
    except StudyError:
        return pd.DataFrame(columns=["_case"])


@dataclass
class Evaluator:
    name: str  # all that every row depends on
    folder: Path | None  # without one, nothing is kept or trusted
    settings: EvaluateSettings
    loaders: int = 0
    before_storing: Callable[[], None] = lambda: None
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

    def with_maps_made(self, arm: Arm, part: list[Example]) -> Arm:
        """An explainer that names no source is not taken on trust: it runs, and is then known by its maps."""
        batches = chunks(part, self.settings.batch_size)
        maps = {tuple(batch): np.asarray(arm.explainer.maps(arm.explained.prepare(batch))) for batch in batches}
        source = hashlib.sha256(b"".join(values.tobytes() for values in maps.values())).hexdigest()
        return replace(
            arm, explainer=replace(arm.explainer, maps=lambda batch: maps[tuple(batch.examples)], source=source)
        )

    def part_rows(self, arm: Arm, cases: Sequence[Case], part: list[Example]) -> pd.DataFrame:
        """Batch by batch, and in each case by case, whichever of them were stored before."""
        if self.folder is None:
            rows = self.measured(arm, cases, part)
        else:
            arm = self.with_maps_made(arm, part) if arm.explainer.source is None else arm
            explainer = [arm.explainer.method, arm.explainer.seed, arm.explainer.source]
            name = fingerprint(self.name, explainer, arm.recipe.model_dump(), arm.about, self.part_name(part))
            rows = stored_rows(path := self.folder / f"{name}.parquet")
            have = set(rows["_case"])
            if missing := [case for case in cases if repr(case) not in have]:
                measured = self.measured(arm, missing, part)
                rows = pd.concat([rows, measured], ignore_index=True) if have else measured
                self.before_storing()
                write_rows(path, rows)
        places = rows["_case"].map({repr(case): place for place, case in enumerate(cases)})
        asked = rows.assign(_case=places).dropna(subset="_case").sort_values(["_turn", "_case"], kind="stable")
        return asked.drop(columns=["_turn", "_case"])

    def rows(self, arm: Arm, cases: Sequence[Case], examples: Sequence[Example]) -> pd.DataFrame:
        """The work is shared among processes and stored as it goes, so that it continues where it stopped."""
        cases = list(dict.fromkeys(cases))
        parts = list(enumerate(chunks(examples, self.settings.batch_size * BATCHES_PER_FILE)))
        found = dict(
            gathered([(i, self.part_rows(arm, cases, part)) for i, part in progress(my_share(parts), arm.label)])
        )
        self.counts["asked"] += len(cases) * len(examples)
        return pd.concat([found[i] for i, _ in parts], ignore_index=True)
