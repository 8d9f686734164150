"""A claim, and the controls that gate it: a set-up that cannot show a known effect says nothing about the claim."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
from docvxqa.analysis.verdicts import Difference, Finding

STRESS_SET = "faded"
CONTROL_COLUMNS = ["id", "dataset", "value", "bound", "passed"]
JUDGE = ("judge-evidence", "judge-context", "judge-removed")
MASK = (*JUDGE, "teacher", "learnable", "converged")  # for whatever rests on the quality of the learned mask


def read_controls(folder: Path) -> pd.DataFrame:
    """Of a profile's folder. Empty if its controls have not run."""
    path = folder / "controls" / "controls.csv"
    return pd.read_csv(path) if path.exists() else pd.DataFrame(columns=CONTROL_COLUMNS)


@dataclass(frozen=True)
class Claim:
    id: str
    text: str
    test: Callable[[pd.DataFrame], list[Difference]]
    needs: tuple[str, ...] = MASK  # controls
    why: Callable[[pd.DataFrame], str] | None = None  # a sentence that explains the numbers
    pools_stress_set: bool = False

    def measured(self, rows: pd.DataFrame | None) -> Finding:
        """What the rows say, before any control is asked."""
        if rows is None or rows.empty or not (differences := self.test(rows)):
            return Finding(self.id, self.text, [])
        return Finding(self.id, self.text, differences, notes=(why,) if (why := self.why and self.why(rows)) else ())

    def judged(self, rows: pd.DataFrame | None, controls: pd.DataFrame) -> Finding:
        """Pooled over the data sets on which no needed control fails. The stress set counts only if it is alone."""
        if rows is None or rows.empty:
            return self.measured(rows)
        if controls.empty:
            return replace(self.measured(rows), withheld_because="No control has been measured.")
        sets = list(rows.dataset.unique())
        sets = [name for name in sets if name != STRESS_SET or self.pools_stress_set] or sets
        needed = controls[controls.id.isin(self.needs) & controls.dataset.isin(sets)]
        failed = needed[~needed.passed.astype(bool)]
        failures = " ".join(
            f"Failed on {name}: {', '.join(f'{c.id} ({c.value:.3g}, bound {c.bound:.3g})' for c in own.itertuples())}."
            for name, own in failed.groupby("dataset", sort=False)
        )
        if not (fit := [name for name in sets if name not in set(failed.dataset)]):
            return replace(self.measured(rows[rows.dataset.isin(sets)]), withheld_because=failures)
        finding, notes = self.measured(rows[rows.dataset.isin(fit)]), [f"On {' and '.join(fit)}.", failures]
        for name in fit:
            if missing := [control for control in self.needs if control not in set(needed[needed.dataset == name].id)]:
                notes.append(f"Not measured on {name}: {', '.join(missing)}.")
        return replace(finding, notes=(*finding.notes, *filter(None, notes))) if finding.differences else finding

    def by_set(self, rows: pd.DataFrame, controls: pd.DataFrame) -> dict[str, Finding]:
        return {str(name): self.judged(own, controls) for name, own in rows.groupby("dataset", sort=False)}

    def record(self, rows: pd.DataFrame, controls: pd.DataFrame) -> dict[str, Any]:
        by_set = {name: finding.record() for name, finding in self.by_set(rows, controls).items()}
        return self.judged(rows, controls).record() | {"needs": list(self.needs), "by_set": by_set}


def read_verdicts(folder: Path) -> list[dict[str, Any]]:
    """What a stage wrote with `Study.judge`."""
    return [json.loads(path.read_bytes()) for path in sorted(folder.glob("*.verdict.json"))]
