"""The audit's tables as text: each switch's effect, and the grid of conclusions with the sentence that sums it up."""

from typing import Any

import pandas as pd
from docvxqa.analysis.differences import signed

SETTLED = ("supported", "negligible", "contradicted")
ARMS = {
    "decoder-trains": "With a decoder that trains",
    "gamma-beta": "With γ and β as the paper prints them",
    "released": "With the released code as a whole",
}
KEY = (
    "Each cell has a verdict and its deciding difference, which for the size penalty is a relative change in area. "
    "`corrected` is the paper's method as it is evidently meant. In `decoder-trains` its decoder trains, in "
    "`gamma-beta` γ and β are as the paper prints them, and `released` has every quirk of the released code."
)


def ranked_effects(effects: pd.DataFrame) -> pd.DataFrame:
    """One line per arm, as text. A star marks a detected change."""

    def cell(row: Any) -> str:
        numbers = (signed(value, digits=2) for value in (row.difference, row.low, row.high))
        star = " *" if row.detected in ("higher", "lower") else ""
        return "" if pd.isna(row.difference) else "{} [{}, {}]".format(*numbers) + star

    cells = effects.assign(cell=list(map(cell, effects.itertuples())))
    wide = cells.pivot(index="comparison", columns="metric", values="cell")[effects.metric.unique()]
    firsts = effects.drop_duplicates("comparison").set_index("comparison")
    more = firsts[["seeds", "note"]].astype({"seeds": "Int64"}).astype("string")
    return more.join(wide)[[*wide, *more]].astype(object).fillna("").reset_index(names="arm")


def grid(conclusions: pd.DataFrame) -> pd.DataFrame:
    def cell(line: Any) -> str:
        if line.verdict == "untestable":
            return line.verdict
        return f"{line.verdict} ({signed(line.difference, line.metric == 'Pixel Ratio', 2)})"

    cells = conclusions.assign(cell=list(map(cell, conclusions.itertuples())))
    return by_arm(cells, "cell").rename_axis(index="Conclusion", columns=None).reset_index()


def by_arm(conclusions: pd.DataFrame, column: str) -> pd.DataFrame:
    wide = conclusions.pivot(index="conclusion", columns="arm", values=column)
    return wide.loc[conclusions.conclusion.unique(), conclusions.arm.unique()]


def changes_by_arm(conclusions: pd.DataFrame) -> dict[str, str]:
    """A verdict that is only left open, as it may be with fewer seeds, is not called a change."""
    start, *others = conclusions.arm.unique()
    verdicts = by_arm(conclusions, "verdict")
    told = {}
    for arm in others:
        differing = verdicts[verdicts[arm] != verdicts[start]]
        is_settled = differing[arm].isin(SETTLED)
        changed = [f"“{c}” turns from {v[start]} to {v[arm]}" for c, v in differing[is_settled].iterrows()]
        left_open = differing[~is_settled & differing[start].isin(SETTLED)].index
        parts = changed or ["no conclusion changes"]
        if names := [f"“{claim}”" for claim in left_open]:
            parts.append(f"{' and '.join(names)} {'is' if len(names) == 1 else 'are'} left open")
        if not verdicts[arm].isin(SETTLED).any():
            reasons = conclusions[conclusions.arm == arm].because.fillna("").unique()
            parts = [
                "this run settles no conclusion"
                + (f", because {reasons[0]}" if len(reasons) == 1 and reasons[0] else "")
            ]
        told[arm] = f"{ARMS[arm]}, {', and '.join(parts)}."
    return told


def what_changes(conclusions: pd.DataFrame) -> str:
    return " ".join(changes_by_arm(conclusions).values())
