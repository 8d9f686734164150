"""`make repro` and its parts: check everything that can be checked at once, then run the stages that are stale."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from docvxqa.analysis.claims import STRESS_SET
from docvxqa.analysis.paper import read_paper_values
from docvxqa.core.errors import StudyError, some_of
from docvxqa.data.sheets import SHAPES
from docvxqa.models.finding import check_adapter, is_small, locate
from docvxqa.store.files import FORMAT_VERSION, UNFINISHED, write_text
from docvxqa.store.notes import read_notes
from docvxqa.store.processes import as_launcher
from docvxqa.store.profiles import inherited_run
from docvxqa.store.rows import read_rows
from docvxqa.store.user_code import user_object
from docvxqa.study.devices import device_notes
from docvxqa.study.kernel import Kernel, kernel
from docvxqa.study.manifest import provenance, write_manifest
from docvxqa.study.notebooks import measuring_hash, notebook_path, notebook_text, read_notebook
from docvxqa.study.plan import (
    MANIFEST,
    RUNNING_CODE,
    RUNNING_STAGE,
    WORK_LOG,
    Plan,
    altered_outputs,
    in_manifest,
    read_manifest,
)
from docvxqa.study.stages import STAGES, Stage, in_order
from docvxqa.study.stopwatch import stopwatch
from docvxqa.study.summary import summary
from docvxqa.study.upstream import fetch
from docvxqa.study.work_log import WorkLog
from filelock import FileLock, Timeout

MOST_PATCHES = max((rows + 1) * cols for rows, cols in SHAPES)  # of a generated page, with its header


def is_main() -> bool:
    return os.environ.get("RANK", "0") == "0"


def say(message: str) -> None:
    if is_main():
        print(message, flush=True)


def preflight(plan: Plan) -> None:
    """Whatever would stop the run hours in stops it now."""
    settings = plan.settings
    read_paper_values(plan.root)
    for name, path in {"checkpoint": settings.checkpoint, "reader.weights": settings.reader.weights}.items():
        if path and not Path(path).is_file():
            raise StudyError(f"The checkpoint {path} does not exist. Set {name} to a PyTorch state dict's file.")
    if settings.reader.traits.reads_words:
        check_adapter(settings.reader.model)
    for note in [*device_notes(settings), *plan.data.notes]:
        say(note)
    for name in (settings.reader.kind, *settings.evaluate.explainers):
        if ":" in name:
            user_object(name)
    kinds = settings.reader.traits.model_types
    if kinds and locate(settings.reader.model).config.get("model_type") not in kinds:
        raise StudyError(
            f"Model {settings.reader.model} is no {settings.reader.kind}. Set reader.kind or reader.model."
        )
    if is_small(settings.reader) and settings.reader.max_patches < MOST_PATCHES:
        raise StudyError(f"The mini model's pages have up to {MOST_PATCHES} patches. Raise reader.max_patches.")
    plan.models  # noqa: B018 (finds the font)
    if settings.run:
        seen = set(read_notes(Path(settings.run)).get("documents", ()))
        if leaked := seen & {f"{example.dataset}/{example.document_id}" for example in plan.data.test}:
            raise StudyError(f"The run was trained on {some_of(leaked)}, which would be tested on. Test on others.")
    if settings.checkpoint:
        from docvxqa.experiment.runs import load_authors_run

        load_authors_run(Path(settings.checkpoint), settings.reader, settings.recipe, settings.train.head_width)


def refuse_unpublished(plan: Plan, overrides: Sequence[str]) -> None:
    """`make evaluate` pairs with published rows, and there are none for other questions."""
    path = plan.root / f"params/references/{plan.settings.profile}.parquet"
    published = {*read_rows(path).dataset, STRESS_SET} if path.exists() else set()
    if others := set(plan.settings.data.sets) - published:
        shipped = ["run=shipped"] if plan.settings.trains and inherited_run(plan.settings.profile) else []
        raise StudyError(
            f"No rows are published for {some_of(others)} under {plan.settings.profile}. This measures the published "
            f"methods there, beside yours: {plan.make_command(['table1'], [*overrides, *shipped])}"
        )


def set_aside_older_results(plan: Plan, stage: Stage) -> None:
    """An upgrade makes every stage stale, and results that took days must not be overwritten for that alone."""
    folder = plan.folder / stage.name
    if (version := (read_manifest(folder) or {}).get("format_version", FORMAT_VERSION)) < FORMAT_VERSION:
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
    whole = STAGES[stage.part_of or stage.name]  # so that a check alone and the whole audit share their rows
    notebooks = {name: read_notebook(notebook_path(name)) for name in whole.notebooks}
    variables = {RUNNING_STAGE: stage.name, RUNNING_CODE: measuring_hash(notebooks.values())}
    parameters = {"profile": plan.settings.profile, "overrides": list(overrides), "out": str(plan.out)}
    folder, log = plan.unfinished(stage.name), WorkLog()
    for name in stage.notebooks:
        shared_kernel.wait_for_everyone()
        executed = shared_kernel.run_notebook(notebooks[name], parameters, variables)
        if is_main():
            if not (folder / WORK_LOG).exists():  # papermill takes `sys.exit(0)` for success
                raise StudyError(f"{notebook_path(name)} stopped early. Its last cell must call `study.finish()`.")
            log.add(WorkLog.read(folder / WORK_LOG))
            (folder / WORK_LOG).unlink()
            write_text(folder / notebook_path(name).name, notebook_text(executed))
            log.files.add(notebook_path(name).name)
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
    set_aside_older_results(plan, stage)
    replace_results(folder, plan.unfinished(stage.name))
    write_manifest(folder, about, log, elapsed())
    say(f"{stage.name}: done in {elapsed():.0f} s{log.work()}, in {folder}")


def untrusted_explainers(plan: Plan, stage: Stage) -> list[str]:
    """Nobody can tell all that a user's code reads, so it runs each time, unless it has a `cache_key`."""
    return [name for name, key in plan.explainer_keys(stage).items() if key is None]


def with_stale_studies(plan: Plan, stages: list[Stage]) -> list[Stage]:
    """The report also shows the fidelity studies that have run. One with such an explainer must run again first."""
    sources = [STAGES[name] for stage in stages if stage.reports for name in plan.sources(stage)]
    return in_order(stage.name for stage in stages + [s for s in sources if untrusted_explainers(plan, s)])


def why_it_runs(plan: Plan, stage: Stage) -> str | None:
    """None if it is up to date."""
    if plan.is_current(stage):
        untrusted = untrusted_explainers(plan, stage)
        return f"running again, since {some_of(untrusted)} has no cache_key" if untrusted else None
    for path in altered_outputs(plan.folder / stage.name):
        say(f"{path} is missing or not as it was written.")
    changed = plan.what_changed(stage)
    return f"running again, because {some_of(changed)} changed" if changed else "running"


@contextmanager
def only_run_in(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Another run is writing to {folder}, so this one waits for it. To run beside it, give another OUT.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@as_launcher()
def run_stages(plan: Plan, targets: Sequence[str], overrides: Sequence[str]) -> None:
    if any(stage.pairs for stage in in_order(targets)):
        refuse_unpublished(plan, overrides)
    preflight(plan)
    plan.folder.mkdir(parents=True, exist_ok=True)
    stages = with_stale_studies(plan, in_order(targets))
    with only_run_in(plan.folder) if is_main() else nullcontext(), kernel() as shared_kernel:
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
            if is_main() and in_manifest(plan.folder / stage.name, stage.tells):
                say((plan.folder / stage.name / stage.tells).read_text(encoding="utf-8").strip())
        if is_main() and (told := summary(plan, [stage for stage in stages if not plan.left_out(stage)])):
            say(told)
