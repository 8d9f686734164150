"""The paper's conclusions under each discrepancy."""

import pandas as pd
from docvxqa.analysis.claims import ClaimContext
from docvxqa.analysis.controls import with_controls

from paper_claims import CONCLUSIONS

COLUMNS = ["claim", "arm", "verdict", "difference", "low", "high", "seeds", "answer", "because", "conclusion", "metric"]


def conclusions_table(rows: pd.DataFrame, arms: list[str], context: ClaimContext) -> pd.DataFrame:
    """The rows name their `arm`, and in `table` the stage that they repeat. An arm without rows is untestable."""
    lines = []
    for arm in arms:
        of_arm = rows[rows.arm == arm]
        arm_context = with_controls(context, of_arm[of_arm.table == "controls"])
        for table, claims in CONCLUSIONS.items():
            for claim in claims:
                found = claim.judged(of_arm[of_arm.table == table], arm_context)
                lines.append(found.record() | {"claim": claim.id, "arm": arm, "because": found.untestable_because})
    return pd.DataFrame(lines, columns=COLUMNS).astype({"seeds": "Int64"})
