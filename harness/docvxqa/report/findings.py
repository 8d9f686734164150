"""The answers that open the report."""

from docvxqa.report.matrix import Summary
from docvxqa.report.verdicts import Record

HEADLINES = (
    "beats-baselines", "beats-prior", "minimality-collapses", "prior-restores", "k-monotone", "decoder-frozen",
    "gamma-beta",
)  # fmt: skip


def findings(summary: Summary) -> list[Record]:
    """The conclusions of the three tables and the two named checks, as far as the run could test them."""
    return [record for name in HEADLINES if (record := summary["verdicts"][name])["verdict"] != "untestable"]


def footing(summary: Summary) -> str:
    pages = f"real {summary['data']}" if summary["real"] else summary["data"]
    variant = ", and our warm-started variant in place of the paper's method" if summary["warm_start"] else ""
    return f"On {pages}, with {summary['reader']}{variant}"
