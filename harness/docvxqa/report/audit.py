"""The audit's tables as text: each switch's effect, and the grid of conclusions with the sentence that sums it up."""

from typing import Any

import pandas as pd
from docvxqa.analysis import METRICS, metric_name
from docvxqa.analysis.differences import signed

SETTLED = ("supported", "negligible", "contradicted")
WORDING = {
    "beats-baselines": "The mask beats attention and Grad-CAM",
    "beats-prior": "The mask beats the prior",
    "minimality-collapses": "The size penalty shrinks the mask",
    "prior-restores": "The prior wins accuracy back",
    "k-monotone": "More boxes answer better",
}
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
EXTRAS = ["detectable", "seed_spread", "n", "seeds"]  # an older run lacks the last


def ranked_effects(effects: pd.DataFrame) -> pd.DataFrame:
    """One line per arm, as text. A star marks a detected change."""

    def cell(row: Any) -> str:
        star = " *" if row.detected in ("higher", "lower") else ""
        return "" if pd.isna(row.difference) else f"{row.difference:+.3f} [{row.low:+.3f}, {row.high:+.3f}]{star}"

    cells = effects.assign(cell=[cell(row) for row in effects.itertuples()])
    wide = cells.pivot(index="comparison", columns="metric", values="cell")[[metric_name(m) for m in METRICS]]
    anls = effects[effects.metric == "ANLS"].set_index("comparison").reindex(columns=[*EXTRAS, "note"])
    extras = anls[["detectable", "seed_spread"]].map("{:.3f}".format, na_action="ignore").add_prefix("ANLS ")
    extras[["n", "seeds"]] = anls[["n", "seeds"]].astype("Int64").astype("string")
    table = extras.join(wide)[[*wide, *extras]].join(anls.note).astype(object).fillna("")
    return table.rename_axis(index="arm").reset_index()


def grid(conclusions: pd.DataFrame) -> pd.DataFrame:
    def cell(claim: str, verdict: str, difference: float) -> str:
        if verdict == "untestable":
            return verdict
        return f"{verdict} ({signed(difference, claim == 'minimality-collapses', 2)})"

    cells = conclusions.assign(cell=list(map(cell, conclusions.claim, conclusions.verdict, conclusions.difference)))
    wide = cells.pivot(index="claim", columns="arm", values="cell").loc[list(WORDING), conclusions.arm.unique()]
    return wide.rename(WORDING).rename_axis(index="Conclusion", columns=None).reset_index()


def changes_by_arm(conclusions: pd.DataFrame) -> dict[str, str]:
    """A verdict that is only left open, as it may be with fewer seeds, is not called a change."""
    start, *others = conclusions.arm.unique()
    verdicts = conclusions.pivot(index="claim", columns="arm", values="verdict").loc[list(WORDING)]
    told = {}
    for arm in others:
        differing = verdicts[verdicts[arm] != verdicts[start]]
        is_settled = differing[arm].isin(SETTLED)
        changed = [f"“{WORDING[c]}” turns from {v[start]} to {v[arm]}" for c, v in differing[is_settled].iterrows()]
        left_open = differing[~is_settled & differing[start].isin(SETTLED)].index
        parts = changed or ["no conclusion changes"]
        if names := [f"“{WORDING[claim]}”" for claim in left_open]:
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
