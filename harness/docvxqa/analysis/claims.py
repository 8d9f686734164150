"""A claim, and the controls that gate it: a set-up that cannot show a known effect says nothing about the claim."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
from docvxqa.analysis.differences import Difference, Untestable
from docvxqa.analysis.paper import COLUMNS, Lookup, paper_effect
from docvxqa.analysis.verdicts import Finding
from docvxqa.core.variant import named
from docvxqa.store.rows import read_csv

CONTROL_COLUMNS = ["id", "dataset", "value", "bound", "passed", "low", "high", "objective"]
JUDGE = ("judge-evidence", "judge-context", "judge-removed")
MASK = (*JUDGE, "teacher", "learnable", "converged")  # for whatever rests on the quality of the learned mask
PILOT = "it is a pilot, whose set-up is too small to judge the paper by"
WARM_STARTED = "its S+M+TI began with a warm start, and this claim is about a head that starts at random"
NO_ROOM = "no area both holds the evidence and leaves room for a lead, so a tie says nothing"


def read_controls(folder: Path) -> pd.DataFrame:
    """Of a profile's folder. Empty if its controls have not run."""
    path = folder / "controls" / "controls.csv"
    controls = (read_csv(path) if path.exists() else pd.DataFrame()).reindex(columns=CONTROL_COLUMNS)
    return controls.assign(objective=controls.objective.astype(object).fillna(""))


def has_room(folder: Path) -> bool:
    path = folder / "controls" / "room.csv"
    return not path.exists() or bool(read_csv(path).get("has_room", pd.Series([True])).any())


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
    variant: str = ""
    has_room: bool = True


@dataclass(frozen=True)
class Claim:
    id: str
    text: str
    test: Callable[[pd.DataFrame], list[Difference]]
    needs: tuple[str, ...] = MASK  # controls
    why: Callable[[pd.DataFrame], str] | None = None  # a sentence that explains the numbers
    compares: tuple[str, ...] = ("S+M+TI",)  # the objectives whose training must have converged
    paper: Callable[[Lookup], float] | None = None  # the paper's own value of the deciding difference
    readings: bool = False  # its differences are readings of one vague statement, so they must agree
    caveat: Callable[[pd.DataFrame], str] | None = None  # a sentence that follows the answer wherever it is printed
    needs_random_head: bool = False  # after a warm start, its two sides would differ in more than it names
    needs_room: bool = False  # it claims a lead at equal area
    question: str = ""  # to which the verdict is the answer
    conclusion: str = ""  # its short form, if the audit judges it again under each discrepancy

    def measured(self, rows: pd.DataFrame, context: ClaimContext) -> Finding:
        """What the rows say, before any control is asked."""
        effect = paper_effect(context.paper, self.paper, rows) if self.paper else None
        text, question = named(self.text), named(self.question or f"Does this hold? {self.text}")
        found = Finding(
            self.id, text, question, paper_effect=effect, stand_in=context.stand_in, conclusion=self.conclusion
        )
        if rows.empty:
            return found
        if self.needs_random_head and context.variant == "warm-started":
            return replace(found, untestable_because=WARM_STARTED)
        try:
            found = replace(found, differences=self.test(rows))
        except Untestable as reason:
            return replace(found, untestable_because=str(reason))
        if self.readings and len({d.verdict() for d in found.needed}) > 1:
            found = replace(
                found, untestable_because="the paper can be read in two ways, and they give different answers"
            )
        if self.needs_room and not context.has_room and found.verdict in ("negligible", "inconclusive"):
            found = replace(found, untestable_because=NO_ROOM)
        why, caveat = (tell(rows) if tell and found.differences else "" for tell in (self.why, self.caveat))
        return replace(found, notes=(why,) if why else (), claim_caveat=caveat)

    def needed_controls(self, controls: pd.DataFrame) -> pd.DataFrame:
        """A control speaks for the model, on whichever data set it was measured."""
        needs = [*self.needs]
        if "judge-context" in needs:
            needs.append("judge-giveaway")  # which only some profiles bound
        return controls[controls.id.isin(needs) & controls.objective.isin(["", *self.compares])]

    def judged(self, rows: pd.DataFrame, context: ClaimContext) -> Finding:
        """Pooled over the data sets."""
        found, needed = self.measured(rows, context), self.needed_controls(context.controls)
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
        notes = [f"On {' and '.join(rows.dataset.unique())}."]
        if missing:
            notes.append(f"Controls not measured: {', '.join(missing)}.")
        return replace(found, notes=(*found.notes, *notes))

    def by_set(self, rows: pd.DataFrame, context: ClaimContext) -> dict[str, Finding]:
        return {str(name): self.judged(of_set, context) for name, of_set in rows.groupby("dataset", sort=False)}
