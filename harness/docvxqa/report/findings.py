"""The answers that open the report."""

import pandas as pd
from docvxqa.report.audit import WORDING, changes_by_arm
from docvxqa.report.matrix import Summary

DISCREPANCIES = {
    "decoder-trains": "The code trains the model's decoder, which the paper calls frozen.",
    "gamma-beta": "The code swaps two weights of the loss, γ and β.",
}


def findings(summary: Summary, conclusions: pd.DataFrame | None) -> list[tuple[str, str, str]]:
    """The tables' conclusions that the run could test, and what each discrepancy does to them.

    Each has the anchor of its numbers, a heading and an answer.
    """
    records = [summary["verdicts"][name] for name in WORDING]
    found = [(f"claim-{r['id']}", r["question"], r["answer"]) for r in records if r["verdict"] != "untestable"]
    changes = changes_by_arm(conclusions) if found and conclusions is not None else {}
    return found + [("grid", heading, changes[arm]) for arm, heading in DISCREPANCIES.items() if arm in changes]


def footing(summary: Summary) -> str:
    pages = f"real {summary['data']}" if summary["real"] else summary["data"]
    variant = ", and our warm-started variant in place of the paper's method" if summary["warm_start"] else ""
    return f"On {pages}, with {summary['reader']}{variant}"
