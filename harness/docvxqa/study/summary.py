"""What a run tells the terminal at its end: its tables, its answers, their agreement, and where to read on."""

from collections.abc import Iterator, Sequence

from docvxqa.analysis.answers import QUESTIONS
from docvxqa.study.agreement import agreement
from docvxqa.study.labels import describe_setup
from docvxqa.study.notebooks import notebook_path
from docvxqa.study.plan import Plan, in_manifest, read_verdicts
from docvxqa.study.stages import Stage

PRINTED = "printed.txt"  # a stage's table, as plain text


def agreement_lines(plan: Plan, stage: Stage) -> Iterator[str]:
    found = agreement(plan.folder / stage.name, plan.reference / (stage.part_of or stage.name))
    yield f"  {stage.name}: {found['agrees']}"
    for what in ("moved by more than chance", "other verdicts"):
        if found.get(what, "none") != "none":
            yield f"    {what}: {found[what]}"


def summary(plan: Plan, stages: Sequence[Stage]) -> str:
    """Of stages that are all up to date. Empty if none of them has a table to print or a claim to judge."""
    verdicts = {stage: read_verdicts(plan.folder / stage.name) for stage in stages}
    judging = {
        stage: found for stage, found in verdicts.items() if found or in_manifest(plan.folder / stage.name, PRINTED)
    }
    if not judging:
        return ""
    records = {record["id"]: record for found in judging.values() for record in found}
    lines = ["", describe_setup(plan), ""]
    texts = [plan.folder / stage.name / PRINTED for stage in judging if in_manifest(plan.folder / stage.name, PRINTED)]
    lines += [path.read_text(encoding="utf-8") for path in texts]
    for record in (records[name] for name in dict.fromkeys([*QUESTIONS, *records]) if name in records):
        lines += [record["question"], f"  {record['answer']} ({record['id']}: {record['verdict']})"]
    lines += ["", "Does this agree with the committed reference?"]
    lines += [line for stage in judging for line in agreement_lines(plan, stage)]
    if reports := [plan.folder / stage.name / "report.html" for stage in stages if stage.reports]:
        return "\n".join([*lines, "", f"The report: {reports[0]}"])
    notebooks = [plan.folder / stage.name / notebook_path(stage.notebooks[-1]).name for stage in judging]
    return "\n".join(
        [*lines, "", f"The report of each stage is its executed notebook: {', '.join(map(str, notebooks))}"]
    )
