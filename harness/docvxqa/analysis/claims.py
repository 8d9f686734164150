"""A claim, and the controls that gate it: a set-up that cannot show a known effect says nothing about the claim."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
from docvxqa.analysis.differences import Difference, Untestable
from docvxqa.analysis.paper import COLUMNS, Lookup, paper_effect
from docvxqa.analysis.verdicts import Finding
from docvxqa.store.rows import read_csv

STRESS_SET = "faded"
SETS_OF_AMOUNTS = {"cord"}
CONTROL_COLUMNS = ["id", "dataset", "value", "bound", "passed", "low", "high", "objective"]
JUDGE = ("judge-evidence", "judge-context", "judge-removed")
MASK = (*JUDGE, "teacher", "learnable", "converged")  # for whatever rests on the quality of the learned mask
PILOT = "it is a pilot, with too little training and too few questions to judge the paper by"
TWO_CHANGES = "its S+M+TI began with our warm start, and this claim is about a head that starts at random"


def read_controls(folder: Path) -> pd.DataFrame:
    """Of a profile's folder. Empty if its controls have not run."""
    path = folder / "controls" / "controls.csv"
    controls = (read_csv(path) if path.exists() else pd.DataFrame()).reindex(columns=CONTROL_COLUMNS)
    return controls.assign(objective=controls.objective.astype(object).fillna(""))


def score_of(rows: pd.DataFrame) -> str:
    """The metric that decides. ANLS rewards wrong digits, so where all answers are amounts, Accuracy does."""
    return "accuracy" if len(rows) and set(rows.dataset) <= SETS_OF_AMOUNTS else "anls"


def deciding(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows at the areas that were chosen on validation pages. Where none were chosen, all of them."""
    return rows[rows.deciding.eq(True)] if "deciding" in rows else rows


@dataclass(frozen=True)
class ClaimContext:
    """What a run's verdicts stand on, apart from its rows."""

    controls: pd.DataFrame
    paper: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=COLUMNS))
    stand_in: bool = True
    pilot: bool = False
    warm_start: bool = False


@dataclass(frozen=True)
class Claim:
    id: str
    text: str
    test: Callable[[pd.DataFrame], list[Difference]]
    needs: tuple[str, ...] = MASK  # controls
    why: Callable[[pd.DataFrame], str] | None = None  # a sentence that explains the numbers
    pools_stress_set: bool = False
    compares: tuple[str, ...] = ("S+M+TI",)  # the objectives whose training must have converged
    paper: Callable[[Lookup], float] | None = None  # the paper's own value of the deciding difference
    readings: bool = False  # its differences are readings of one vague statement, so they must agree
    caveat: Callable[[pd.DataFrame], str] | None = None  # a sentence that follows the answer wherever it is printed
    needs_random_head: bool = False  # after a warm start, its two sides would differ in more than it names

    def measured(self, rows: pd.DataFrame, context: ClaimContext) -> Finding:
        """What the rows say, before any control is asked."""
        effect = self.paper and paper_effect(context.paper, self.paper, score_of(rows))
        found = Finding(self.id, self.text, paper_effect=effect, stand_in=context.stand_in)
        if rows.empty:
            return found
        if self.needs_random_head and context.warm_start:
            return replace(found, untestable_because=TWO_CHANGES)
        try:
            found = replace(found, differences=self.test(rows))
        except Untestable as reason:
            return replace(found, untestable_because=str(reason))
        if self.readings and len({d.verdict() for d in found.needed}) > 1:
            found = replace(
                found, untestable_because="the paper can be read in two ways, and they give different answers"
            )
        why, caveat = (tell(rows) if tell and found.differences else "" for tell in (self.why, self.caveat))
        return replace(found, notes=(why,) if why else (), claim_caveat=caveat)

    def needed_controls(self, controls: pd.DataFrame, sets: list[str]) -> pd.DataFrame:
        """A control speaks for the model wherever it was measured, but for the stress set, which is made to fail."""
        counts = (controls.dataset != STRESS_SET) | (sets == [STRESS_SET])
        needs = [*self.needs]
        if "judge-context" in needs:
            needs.append("judge-giveaway")  # which only some profiles bound
        return controls[counts & controls.id.isin(needs) & controls.objective.isin(["", *self.compares])]

    def judged(self, rows: pd.DataFrame, context: ClaimContext) -> Finding:
        """Pooled over the data sets. The stress set counts only if it is alone."""
        sets = list(rows.dataset.unique())
        sets = [name for name in sets if name != STRESS_SET or self.pools_stress_set] or sets
        found = self.measured(rows[rows.dataset.isin(sets)], context)
        needed = self.needed_controls(context.controls, sets)
        failed = needed[needed.passed.eq(False)]
        if context.pilot:
            return replace(found, untestable_because=PILOT)
        if not found.differences:
            return found
        if context.controls.passed.isna().all():
            return replace(found, untestable_because="no control has been measured")
        if len(failed):
            names = [f"{c.id} ({c.objective}) on {c.dataset}".replace(" ()", "") for c in failed.itertuples()]
            return replace(found, untestable_because=f"a control failed, namely {', '.join(names)}")
        undecided = needed[needed.passed.isna() & needed.bound.notna()]
        missing = list(dict.fromkeys([*(name for name in self.needs if name not in set(needed.id)), *undecided.id]))
        notes = [f"On {' and '.join(sets)}."]
        if missing:
            notes.append(f"Controls not measured: {', '.join(missing)}.")
        return replace(found, notes=(*found.notes, *notes))

    def by_set(self, rows: pd.DataFrame, context: ClaimContext) -> dict[str, Finding]:
        return {str(name): self.judged(own, context) for name, own in rows.groupby("dataset", sort=False)}
