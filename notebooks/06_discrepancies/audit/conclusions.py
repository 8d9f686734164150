"""The paper's conclusions under each discrepancy."""

from dataclasses import replace

import pandas as pd
from docvxqa.analysis.claims import ClaimContext
from docvxqa.analysis.controls import controls_table, parts_table

from paper_claims import CONCLUSIONS

COLUMNS = ["claim", "arm", "verdict", "difference", "low", "high", "seeds", "answer", "because"]


def with_own_controls(context: ClaimContext, rows: pd.DataFrame) -> ClaimContext:
    """Where an arm has measured a control for itself, that replaces the profile's."""
    own = controls_table(parts_table(rows)) if len(rows) else context.controls[:0]
    shared = context.controls[~context.controls.id.isin(own.id)]
    return replace(context, controls=pd.concat([shared, own]) if len(own) else shared)


def conclusions_table(rows: pd.DataFrame, arms: list[str], context: ClaimContext) -> pd.DataFrame:
    """The rows name their `arm`, and in `table` the stage that they repeat. An arm without rows is untestable."""
    lines = []
    for arm in arms:
        own = rows[rows.arm == arm]
        arm_context = with_own_controls(context, own[own.table == "controls"])
        for table, claims in CONCLUSIONS.items():
            for claim in claims:
                found = claim.judged(own[own.table == table], arm_context)
                lines.append(found.record() | {"claim": claim.id, "arm": arm, "because": found.untestable_because})
    return pd.DataFrame(lines, columns=COLUMNS).astype({"seeds": "Int64"})
