"""`make repro` and its parts: check everything that can be checked at once, then run the stages that are stale."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from docvxqa.analysis.paper import read_paper_values
from docvxqa.core.errors import StudyError, some_of
from docvxqa.data.sheets import SHAPES
from docvxqa.models.finding import is_small, locate
from docvxqa.store.files import FORMAT_VERSION, UNFINISHED
from docvxqa.store.own_code import own_object
from docvxqa.store.processes import as_launcher
from docvxqa.store.tensors import load_tensors
from docvxqa.study.closing import closing
from docvxqa.study.devices import device_notes
from docvxqa.study.kernel import Kernel, kernel
from docvxqa.study.manifest import provenance, write_manifest
from docvxqa.study.notebooks import notebook_path
from docvxqa.study.plan import MANIFEST, RECEIPT, RUNNING_STAGE, Plan, altered_outputs, read_manifest, vouched_for
from docvxqa.study.receipt import Receipt
from docvxqa.study.stages import Stage, in_order
from docvxqa.study.stopwatch import stopwatch
from docvxqa.study.upstream import fetch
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
    plan.watch_own_code()
    for name, path in {"checkpoint": settings.checkpoint, "reader.weights": settings.reader.weights}.items():
        if path and not Path(path).is_file():
            raise StudyError(f"The checkpoint {path} does not exist. Set {name} to a PyTorch state dict's file.")
    for note in [*device_notes(settings), *plan.data.notes]:
        say(note)
    for name in (settings.reader.kind, *settings.evaluate.explainers):
        if ":" in name:
            own_object(name)
    kinds = settings.reader.traits.model_types
    if kinds and locate(settings.reader.model).config.get("model_type") not in kinds:
        raise StudyError(
            f"Model {settings.reader.model} is no {settings.reader.kind}. Set reader.kind or reader.model."
        )
    if is_small(settings.reader) and settings.reader.max_patches < MOST_PATCHES:
        raise StudyError(f"The mini reader's pages have up to {MOST_PATCHES} patches. Raise reader.max_patches.")
    plan.models  # noqa: B018 (finds the font)
    if settings.run:
        seen = set(load_tensors(Path(settings.run))[1].get("documents", ()))
        if leaked := seen & {f"{example.dataset}/{example.document_id}" for example in plan.data.test}:
            raise StudyError(f"The run was trained on {some_of(leaked)}, which would be tested on. Test on others.")
    if settings.checkpoint:
        from docvxqa.experiment.runs import load_authors_run

        load_authors_run(Path(settings.checkpoint), settings.reader, settings.recipe, settings.train.head_width)


def set_aside_older_results(plan: Plan, stage: Stage) -> None:
    """An upgrade makes every stage stale, and results that took days must not be overwritten for that alone."""
    folder = plan.folder / stage.name
    if (version := (read_manifest(folder) or {}).get("format_version", FORMAT_VERSION)) < FORMAT_VERSION:
        kept = plan.folder / f"format-{version}" / stage.name
        shutil.copytree(folder, kept, ignore=shutil.ignore_patterns("runs", "maps", "parts"), dirs_exist_ok=True)
        say(f"{stage.name}: an earlier release's results are kept in {kept}")


def clear(folder: Path) -> None:
    """Remove what the stage last wrote. Priors and runs may be used again, and other files are not ours."""
    written = [name for name in (read_manifest(folder) or {}).get("outputs", {}) if "/" not in name]
    folder.mkdir(parents=True, exist_ok=True)
    for name in (MANIFEST, RECEIPT, *written):
        (folder / name).unlink(missing_ok=True)
    for path in folder.rglob(f"*{UNFINISHED}"):
        path.unlink()


def run_notebook(plan: Plan, stage: Stage, name: str, overrides: Sequence[str], shared_kernel: Kernel) -> Receipt:
    source = notebook_path(name)
    copy = plan.folder / stage.name / source.name
    parameters = {"profile": plan.settings.profile, "overrides": list(overrides), "out": str(plan.out)}
    shared_kernel.wait_for_everyone()
    shared_kernel.run_notebook(source, copy if is_main() else None, parameters, {RUNNING_STAGE: stage.name})
    if not is_main():
        return Receipt()
    if not (path := copy.with_name(RECEIPT)).exists():  # papermill takes `sys.exit(0)` for success
        copy.unlink()
        raise StudyError(f"{source} stopped early. Its last cell must call `study.finish()`.")
    receipt = Receipt.read(path)
    path.unlink()
    receipt.files.add(copy.name)
    return receipt


def run_stage(plan: Plan, stage: Stage, overrides: Sequence[str], shared_kernel: Kernel) -> None:
    folder = plan.folder / stage.name
    about = provenance(plan, stage)
    if is_main():
        set_aside_older_results(plan, stage)
        clear(folder)
    receipt = Receipt()
    timing = stopwatch(plan.folder / f".{about['key']}.seconds") if is_main() else nullcontext(lambda: 0.0)
    with timing as elapsed:
        for name in stage.notebooks:
            receipt.add(run_notebook(plan, stage, name, overrides, shared_kernel))
        shared_kernel.wait_for_everyone()
    seconds = elapsed()
    if is_main():
        write_manifest(folder, about, receipt.files, sorted(receipt.seeds), seconds)
    say(f"{stage.name}: done in {seconds:.0f} s{receipt.work()}, in {folder}")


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
    preflight(plan)
    plan.folder.mkdir(parents=True, exist_ok=True)
    stages = in_order(targets)
    with only_run_in(plan.folder) if is_main() else nullcontext(), kernel() as shared_kernel:
        if plan.upstream and is_main():
            fetch(str(plan.settings.discrepancies.upstream), plan.upstream)
        for stage in stages:
            shared_kernel.wait_for_everyone()
            reason, current = plan.left_out(stage), plan.is_current(stage)
            changed = [] if current or reason else plan.what_changed(stage)
            for path in [] if current or reason else altered_outputs(plan.folder / stage.name):
                say(f"{path} is missing or not as it was written.")
            shared_kernel.wait_for_everyone()  # all have decided before anything is cleared
            if reason:
                say(f"{stage.name}: left out, because {reason}")
            elif current:
                say(f"{stage.name}: up to date")
            else:
                say(f"{stage.name}: running" + f" again, because {some_of(changed)} changed" * bool(changed))
                run_stage(plan, stage, overrides, shared_kernel)
            if not reason and is_main() and vouched_for(plan.folder / stage.name, stage.tells):
                say((plan.folder / stage.name / stage.tells).read_text(encoding="utf-8").strip())
        if is_main() and (told := closing(plan, [stage for stage in stages if not plan.left_out(stage)])):
            say(told)
