"""`make repro` and its parts: check everything that can be checked at once, then run the stages that are stale."""

import json
import os
import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from docvxqa.core.errors import StudyError, counted, some_of
from docvxqa.store.code import study_code
from docvxqa.store.files import FORMAT_VERSION, UNFINISHED, locked, write_text
from docvxqa.store.processes import as_launcher
from docvxqa.study.agreement import agreement, published
from docvxqa.study.kernel import Kernel, kernel
from docvxqa.study.labels import describe_setup
from docvxqa.study.manifest import provenance, write_manifest
from docvxqa.study.notebooks import notebook_path, read_notebook, with_answers
from docvxqa.study.plan import (
    LAUNCH,
    MANIFEST,
    PRINTED,
    WORK_LOG,
    Plan,
    altered_outputs,
    in_manifest,
    read_manifest,
    read_verdicts,
)
from docvxqa.study.preflight import preflight, refuse_unpublished
from docvxqa.study.stages import STAGES, Stage, in_order
from docvxqa.study.stopwatch import stopwatch
from docvxqa.study.upstream import fetch
from docvxqa.study.work_log import WorkLog

WAITING = "Another run is writing to {}, so this one waits for it. To run beside it, give another OUT."


def is_main() -> bool:
    return os.environ.get("RANK", "0") == "0"


def say(*lines: str) -> None:
    if is_main() and lines:
        print(*lines, sep="\n", flush=True)


def set_aside_older_results(plan: Plan, stage: Stage) -> None:
    """An upgrade makes every stage stale, and results that took days must not be overwritten for that alone."""
    folder = plan.folder / stage.name
    version = (read_manifest(folder) or {}).get("format_version", FORMAT_VERSION)
    if version < FORMAT_VERSION:
        kept = plan.folder / f"format-{version}" / stage.name
        shutil.copytree(folder, kept, ignore=shutil.ignore_patterns("runs", "maps", "parts"), dirs_exist_ok=True)
        say(f"{stage.name}: an earlier release's results are kept in {kept}")


def replace_results(folder: Path, unfinished: Path) -> None:
    """Remove what the stage last wrote, and move the new files in. Priors, runs and other people's files stay."""
    written = [name for name in (read_manifest(folder) or {}).get("outputs", {}) if "/" not in name]
    folder.mkdir(parents=True, exist_ok=True)
    for name in (MANIFEST, *written):
        (folder / name).unlink(missing_ok=True)
    for path in folder.rglob(f"*{UNFINISHED}"):
        path.unlink()
    for path in unfinished.iterdir():
        path.replace(folder / path.name)
    unfinished.rmdir()


def run_notebooks(plan: Plan, stage: Stage, overrides: Sequence[str], shared_kernel: Kernel) -> WorkLog:
    settings, folder, log = plan.settings, plan.unfinished(stage.name), WorkLog()
    launch = {"stage": stage.name, "asked": [settings.profile, list(overrides)], "settings": settings.model_dump()}
    parameters = {"profile": settings.profile, "overrides": list(overrides), "out": str(plan.out)}
    for path, notebook in {path: read_notebook(path) for path in map(notebook_path, stage.notebooks)}.items():
        shared_kernel.wait_for_everyone()
        executed = shared_kernel.run_notebook(notebook, parameters, {LAUNCH: json.dumps(launch)})
        if is_main():
            if not (folder / WORK_LOG).exists():  # papermill takes `sys.exit(0)` for success
                raise StudyError(f"{path} stopped early. Its last cell must call `study.finish()`.")
            notebook_log = WorkLog.take(folder / WORK_LOG)
            write_text(folder / path.name, with_answers(executed, notebook_log.answers))
            log.add(notebook_log)
            log.files.add(path.name)
    shared_kernel.wait_for_everyone()
    return log


def run_stage(plan: Plan, stage: Stage, overrides: Sequence[str], shared_kernel: Kernel) -> None:
    if not is_main():
        run_notebooks(plan, stage, overrides, shared_kernel)
        return
    folder, about = plan.folder / stage.name, provenance(plan, stage)
    shutil.rmtree(plan.unfinished(stage.name), ignore_errors=True)
    with stopwatch(plan.folder / f".{about['key']}.seconds") as elapsed:
        log = run_notebooks(plan, stage, overrides, shared_kernel)
    if edited := study_code(plan.root, plan.out).items() ^ plan.study_code.items():
        raise StudyError(f"{min(edited)[0]} was changed while the study was running. Run the same command again.")
    log.write_printed(plan.unfinished(stage.name) / PRINTED)
    set_aside_older_results(plan, stage)
    replace_results(folder, plan.unfinished(stage.name))
    write_manifest(folder, about, log, elapsed())
    say(f"{stage.name}: done in {elapsed():.0f} s ({log.work()}), in {folder}")


def untrusted_code(plan: Plan, stage: Stage) -> list[str]:
    """Nobody can tell all that a user's code reads, so it runs each time, unless it has a `cache_key`."""
    return [name for name, key in plan.user_code(stage).items() if key is None]


def with_stale_studies(plan: Plan, stages: list[Stage]) -> list[Stage]:
    """The report also shows the fidelity studies that have run. One with such code must run again first."""
    sources = [STAGES[name] for stage in stages if stage.reports for name in plan.sources(stage)]
    return in_order(stage.name for stage in stages + [source for source in sources if untrusted_code(plan, source)])


def why_it_runs(plan: Plan, stage: Stage) -> str | None:
    """None if it is up to date."""
    if plan.is_current(stage):
        untrusted = untrusted_code(plan, stage)
        return f"running again, since {some_of(untrusted)} is yours and has no cache_key" if untrusted else None
    say(*(f"{path} is missing or not as it was written." for path in altered_outputs(plan.folder / stage.name)))
    changed = plan.what_changed(stage)
    return f"running again, because {some_of(changed)} changed" if changed else "running"


def expected_time(plan: Plan, stages: Sequence[Stage]) -> list[str]:
    """Of the stages that have never run here, by the reference's."""
    new = [stage.name for stage in stages if not read_manifest(plan.folder / stage.name)]
    timed = [found.manifest for name in new if (found := published(plan.reference / name))]
    if not timed or not plan.settings.trains:
        return []
    minutes = counted(max(1, round(sum(manifest["duration_seconds"] for manifest in timed) / 60)), "minute")
    return [f"With the profile's own settings, this takes about {minutes} on a {timed[0]['device']}."]


def summary(plan: Plan, stages: Sequence[Stage]) -> list[str]:
    """Each claim's answer, whether the run agrees with the reference, and where to read on."""
    verdicts = {stage: read_verdicts(plan.folder / stage.name) for stage in stages}
    judging = [stage for stage in stages if verdicts[stage]]
    if not judging:
        return []
    lines = ["", describe_setup(plan), ""]
    for record in {record["id"]: record for stage in judging for record in verdicts[stage]}.values():
        numbers = f", {record['effect']}" if record["effect"] else ""
        lines += [record["question"], f"  {record['answer']} ({record['id']}: {record['verdict']}{numbers})"]
    lines += ["", "Does this agree with the committed reference?"]
    for stage in judging:
        found = agreement(plan.folder / stage.name, plan.reference / stage.name)
        details = [
            what for what in ("moved by more than chance", "other verdicts") if found.get(what, "none") != "none"
        ]
        lines += [f"  {stage.name}: {found['agrees']}", *(f"    {what}: {found[what]}" for what in details)]
    if stages[-1].reports:
        return [*lines, "", f"The report: {plan.folder / stages[-1].name / 'report.html'}"]
    folders = ", ".join(str(plan.folder / stage.name) for stage in judging)
    return [*lines, "", f"The executed notebooks are in {folders}."]


@as_launcher()
def run_stages(plan: Plan, targets: Sequence[str], overrides: Sequence[str]) -> None:
    if any(stage.pairs for stage in in_order(targets)):
        refuse_unpublished(plan, overrides)
    say(*preflight(plan))
    plan.folder.mkdir(parents=True, exist_ok=True)
    stages = with_stale_studies(plan, in_order(targets))
    say(describe_setup(plan), *expected_time(plan, stages))
    lock = locked(plan.folder / ".lock", lambda: say(WAITING.format(plan.folder)))
    with lock if is_main() else nullcontext(), kernel() as shared_kernel:
        if plan.upstream and is_main():
            fetch(str(plan.settings.discrepancies.upstream), plan.upstream)
        for stage in stages:
            shared_kernel.wait_for_everyone()
            if reason := plan.left_out(stage):
                say(f"{stage.name}: left out, because {reason}")
                continue
            why = why_it_runs(plan, stage)
            shared_kernel.wait_for_everyone()  # all have decided before anything is written
            say(f"{stage.name}: {why or 'up to date'}")
            if why:
                run_stage(plan, stage, overrides, shared_kernel)
            if is_main() and in_manifest(plan.folder / stage.name, PRINTED):
                say("", (plan.folder / stage.name / PRINTED).read_text(encoding="utf-8"))
        if is_main():
            say(*summary(plan, [stage for stage in stages if not plan.left_out(stage)]))
