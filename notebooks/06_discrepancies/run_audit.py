"""`make audit`: the source checks alone."""

from argparse import ArgumentParser

from docvxqa.cli import errors_in_one_line, plan_of, study_options
from docvxqa.core.errors import StudyError
from docvxqa.store.rows import write_csv
from docvxqa.study.plan import Plan
from docvxqa.study.upstream import fetch

from audit.facts import audit, write_record


def main(plan: Plan, record: bool) -> None:
    if plan.upstream:
        fetch(str(plan.settings.discrepancies.upstream), plan.upstream)
    if record:
        if not plan.upstream:
            raise StudyError("RECORD=1 needs the source to record. Give UPSTREAM=<folder or git URL>.")
        write_record(plan.root, plan.upstream)
    result, path = audit(plan.root, plan.upstream), plan.out / "audit" / "checks.csv"
    write_csv(path, result.checks)
    print(result.checks.to_markdown(index=False, tablefmt="simple"), result.summary, f"Written to {path}", sep="\n\n")


if __name__ == "__main__":
    parser = ArgumentParser(parents=[study_options()])
    parser.add_argument("--record", action="store_true")
    arguments = parser.parse_args()
    with errors_in_one_line():
        main(plan_of(arguments), arguments.record)
