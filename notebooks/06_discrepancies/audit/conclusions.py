"""The paper's conclusions under each discrepancy: their verdicts, the grid, and the sentence that sums it up."""

from dataclasses import replace

import pandas as pd
from docvxqa.analysis.claims import Footing
from docvxqa.analysis.differences import signed

from controls import controls_table, parts_table
from paper_claims import CONCLUSIONS

COLUMNS = ["claim", "arm", "verdict", "difference", "low", "high", "seeds", "answer"]
SETTLED = ("supported", "negligible", "contradicted")
WORDING = {
    "beats-baselines": "The mask beats attention and Grad-CAM",
    "beats-prior": "The mask beats the prior",
    "minimality-collapses": "Minimality shrinks the mask",
    "prior-restores": "The prior's term restores accuracy",
    "k-monotone": "More boxes answer better",
}
ARMS = {
    "decoder-trains": "With a decoder that trains",
    "gamma-beta": "With γ and β as Eq. 3 has them",
    "released": "With the released code as a whole",
}
KEY = (
    "Each cell has a verdict and its deciding difference, which for minimality is a relative change in area. "
    "`corrected` is the paper's method as it is evidently meant. In `decoder-trains` its decoder trains, in "
    "`gamma-beta` its weights follow Eq. 3's letters, and `released` has every quirk of the released code."
)


def with_own_controls(footing: Footing, rows: pd.DataFrame) -> Footing:
    """Where an arm has measured a control for itself, that replaces the profile's."""
    own = controls_table(parts_table(rows)) if len(rows) else footing.controls[:0]
    shared = footing.controls[~footing.controls.id.isin(own.id)]
    return replace(footing, controls=pd.concat([shared, own]) if len(own) else shared)


def conclusions_table(rows: pd.DataFrame, arms: list[str], footing: Footing) -> pd.DataFrame:
    """The rows name their `arm`, and in `table` the stage that they repeat. An arm without rows is untestable."""
    lines = []
    for arm in arms:
        own = rows[rows.arm == arm]
        its_footing = with_own_controls(footing, own[own.table == "controls"])
        for table, claims in CONCLUSIONS.items():
            for claim in claims:
                found = claim.judged(own[own.table == table], its_footing)
                lines.append(found.record() | {"claim": claim.id, "arm": arm})
    return pd.DataFrame(lines, columns=COLUMNS).astype({"seeds": "Int64"})


def grid(conclusions: pd.DataFrame) -> pd.DataFrame:
    def cell(claim: str, verdict: str, difference: float) -> str:
        if verdict == "untestable":
            return verdict
        return f"{verdict} ({signed(difference, claim == 'minimality-collapses', 2)})"

    cells = conclusions.assign(cell=list(map(cell, conclusions.claim, conclusions.verdict, conclusions.difference)))
    wide = cells.pivot(index="claim", columns="arm", values="cell").loc[list(WORDING), conclusions.arm.unique()]
    return wide.rename(WORDING).rename_axis(index="Conclusion", columns=None).reset_index()


def what_changes(conclusions: pd.DataFrame) -> str:
    """A verdict that is only left open, as it may be with fewer seeds, is not called a change."""
    start, *others = conclusions.arm.unique()
    verdicts = conclusions.pivot(index="claim", columns="arm", values="verdict").loc[list(WORDING)]
    told = []
    for arm in others:
        differing = verdicts[verdicts[arm] != verdicts[start]]
        is_settled = differing[arm].isin(SETTLED)
        changed = [f"“{WORDING[c]}” turns from {v[start]} to {v[arm]}" for c, v in differing[is_settled].iterrows()]
        left_open = differing[~is_settled & differing[start].isin(SETTLED)].index
        parts = changed or ["no conclusion changes"]
        parts += [f"“{WORDING[claim]}” is left open" for claim in left_open]
        if not verdicts[arm].isin(SETTLED).any():
            parts = ["this run settles no conclusion"]
        told.append(f"{ARMS[arm]}, {', and '.join(parts)}.")
    return " ".join(told)
