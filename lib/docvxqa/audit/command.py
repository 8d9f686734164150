"""`make audit`."""

from docvxqa.audit.facts import audit, write_record
from docvxqa.audit.upstream import fetch
from docvxqa.errors import StudyError
from docvxqa.pipeline.plan import Plan
from docvxqa.results.rows import write_csv


def run_audit(plan: Plan, record: bool) -> None:
    if plan.upstream:
        fetch(str(plan.settings.discrepancies.upstream), plan.upstream)
    if record:
        if not plan.upstream:
            raise StudyError("RECORD=1 needs the source to record. Give UPSTREAM=<folder or git URL>.")
        write_record(plan.root, plan.upstream)
    result, path = audit(plan.root, plan.upstream), plan.out / "audit" / "checks.csv"
    write_csv(path, result.checks)
    print(result.checks.to_markdown(index=False, tablefmt="simple"), result.summary, f"Written to {path}", sep="\n\n")
