"""`make repro` and its parts: check everything that can be checked at once, then run the stages that are stale."""

import json
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pandas as pd
from docvxqa.analysis.paper import read_paper_values
from docvxqa.core.errors import StudyError, some_of
from docvxqa.data.sheets import SHAPES
from docvxqa.data.words import words_of
from docvxqa.models.finding import is_small, locate, prior_kind
from docvxqa.store.files import FORMAT_VERSION, UNFINISHED
from docvxqa.store.own_code import own_object
from docvxqa.store.tensors import load_tensors
from docvxqa.study.devices import device_notes
from docvxqa.study.kernel import Kernel, kernel
from docvxqa.study.manifest import provenance, write_manifest
from docvxqa.study.plan import MANIFEST, PARTS, RECEIPT, RUNNING_STAGE, Plan, altered_outputs, read_manifest
from docvxqa.study.stages import Stage, in_order
from docvxqa.study.upstream import fetch
from filelock import FileLock, Timeout

MOST_PATCHES = max((rows + 1) * cols for rows, cols in SHAPES)  # of a generated page, with its header
READER_TYPES = {"pix2struct": ("pix2struct",), "smolvlm": ("idefics3", "smolvlm"), "words": ("t5",)}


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
    for note in [*device_notes(settings), *plan.data.notes]:
        say(note)
    for name in (settings.reader.kind, *settings.evaluate.explainers):
        if ":" in name:
            own_object(name)
    kinds = READER_TYPES.get(settings.reader.kind)
    if kinds and locate(settings.reader.model).config.get("model_type") not in kinds:
        raise StudyError(
            f"Model {settings.reader.model} is no {settings.reader.kind}. Set reader.kind or reader.model."
        )
    if is_small(settings.reader) and settings.reader.max_patches < MOST_PATCHES:
        raise StudyError(f"The mini reader's pages have up to {MOST_PATCHES} patches. Raise reader.max_patches.")
    reads_words = settings.reader.kind == "words" or "answer-lookup" in settings.evaluate.rivals
    if reads_words or prior_kind(locate(settings.prior.model)) == "ocr":
        for example in {example.dataset: example for example in plan.data.test}.values():
            words_of(example)  # asks for tesseract, if these pages need it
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
        shutil.copytree(folder, kept, ignore=shutil.ignore_patterns("runs", "maps", PARTS), dirs_exist_ok=True)
        say(f"{stage.name}: an earlier release's results are kept in {kept}")


def clear(folder: Path) -> None:
    """Remove what looks finished. Priors, runs and parts stay: they are named by content, and may be used again."""
    (folder / MANIFEST).unlink(missing_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    for path in [*folder.iterdir(), *folder.rglob(f"*{UNFINISHED}")]:
        if path.is_file():
            path.unlink()


def run_stage(plan: Plan, stage: Stage, overrides: Sequence[str], shared_kernel: Kernel) -> None:
    folder, about, started = plan.folder / stage.name, provenance(plan, stage), time.monotonic()
    parameters = {"profile": plan.settings.profile, "overrides": list(overrides), "out": str(plan.out)}
    used, seeds = set[str](), set[int]()
    if is_main():
        set_aside_older_results(plan, stage)
        clear(folder)
    shared_kernel.execute(f"import os; os.environ[{RUNNING_STAGE!r}] = {stage.name!r}")
    for name in stage.notebooks:
        shared_kernel.wait_for_everyone()
        source = Path("notebooks", f"{name}.ipynb")
        shared_kernel.run_notebook(source, folder / source.name if is_main() else None, parameters)
        if is_main():
            if not (folder / RECEIPT).exists():  # papermill takes `sys.exit(0)` for success
                (folder / source.name).unlink()
                raise StudyError(f"{source} stopped early. Its last cell must call `study.finish()`.")
            receipt = json.loads((folder / RECEIPT).read_bytes())
            (folder / RECEIPT).unlink()
            used, seeds = used | set(receipt["used"]), seeds | set(receipt["seeds"])
    shared_kernel.wait_for_everyone()
    if is_main():
        write_manifest(folder, about, sorted(used), sorted(seeds), time.monotonic() - started)
        shutil.rmtree(folder / PARTS, ignore_errors=True)
    say(f"{stage.name}: done in {time.monotonic() - started:.0f} s, in {folder}")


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
            for path in [] if current or reason else altered_outputs(plan.folder / stage.name):
                say(f"{path} is missing or not as it was written.")
            shared_kernel.wait_for_everyone()  # all have decided before anything is cleared
            if reason:
                say(f"{stage.name}: left out, because {reason}")
            elif current:
                say(f"{stage.name}: up to date")
            else:
                say(f"{stage.name}: running")
                run_stage(plan, stage, overrides, shared_kernel)
            if stage.name == "priors" and (path := plan.folder / "priors/unreadable.csv").exists():
                for why in pd.read_csv(path).why.unique():
                    say(f"Left out of training: {why}")
            if stage.name.startswith("discrepancies") and not reason and is_main():
                say((plan.folder / stage.name / "source.txt").read_text(encoding="utf-8").strip())
