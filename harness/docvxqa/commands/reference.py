"""`make reference`: copy a run's finished stages into outputs/reference/. A checkout also ships its model.

A run joins the reference if both test the same trained model in the same set-up, and otherwise replaces it.
"""

import shutil
from argparse import Namespace
from pathlib import Path

from docvxqa.commands.reports import remake_all, undone_on_failure
from docvxqa.core.data_sets import GENERATED
from docvxqa.core.errors import StudyError
from docvxqa.core.folders import is_checkout, shipped_run
from docvxqa.store.files import file_hash, write_json
from docvxqa.store.rows import read_rows, write_rows
from docvxqa.study.agreement import set_up_of, without_answers
from docvxqa.study.plan import MANIFEST, Plan, main_run, read_manifest
from docvxqa.study.stages import STAGES


def may_publish(name: str, generated: bool) -> bool:
    """Real pages and labels are not ours to pass on, and notebooks, reports and `pages` files show them."""
    if "/" in name or name.endswith(".xlsx"):  # large, and made from what is kept
        return False
    return generated or not (name.startswith("pages") or name.endswith((".ipynb", ".html")))


def hide_answers(folder: Path) -> None:
    """A right answer is the data's own label. The manifest keeps the hash of the rows as the run wrote them."""
    published = {}
    for path in sorted(folder.glob("*.parquet")):
        if "prediction" in (rows := read_rows(path)):
            write_rows(path, without_answers(rows))
            published[path.name] = file_hash(path)
    if published:
        write_json(folder / MANIFEST, (read_manifest(folder) or {}) | {"published": published})


def runs_of(manifest: dict) -> set[str]:
    return {content for name, content in manifest["outputs"].items() if name.endswith(".safetensors")}


def tests_the_same(folder: Path, reference: Path) -> bool:
    """Whether a run trained the very runs that the reference's Table 1 tested, or was given them, in its set-up."""
    ours, theirs = read_manifest(folder / "train"), read_manifest(reference / "table1")
    if ours is None or theirs is None:
        return False
    same_given = all(ours["models"].get(role) == theirs["models"].get(role) for role in ("run", "checkpoint"))
    same_setup = set_up_of(read_manifest(folder / "table1") or ours) == set_up_of(theirs)
    return runs_of(theirs) <= runs_of(ours) and same_given and same_setup


def hash_as_run(path: Path) -> str:
    manifest = read_manifest(path.parent) or {}
    return manifest["outputs"][path.name] if path.name in manifest.get("published", {}) else file_hash(path)


def report_is_stale(folder: Path) -> bool:
    read = (read_manifest(folder / "report") or {}).get("inputs", {})
    read = {name: content for name, content in read.items() if name.endswith(".parquet")}  # the rest follows from rows
    return any((folder / name).is_file() and hash_as_run(folder / name) != content for name, content in read.items())


def update_reference(plan: Plan) -> None:
    if plan.folder.resolve() == plan.reference.resolve():
        raise StudyError("OUT is the reference itself. Run into another folder first.")
    stages = [stage.name for stage in STAGES.values() if not stage.pairs and plan.is_current(stage)]
    if "train" not in stages:
        raise StudyError(f"{plan.folder} holds no finished run with these settings. Run `make repro` with them first.")
    if not tests_the_same(plan.folder, plan.reference):
        if "table1" not in stages:
            raise StudyError("This run tested other trained runs than the reference. Run `make repro` to replace all.")
        shutil.rmtree(plan.reference, ignore_errors=True)
    generated = set(plan.settings.data.sets) <= set(GENERATED)
    for stage in stages:
        (plan.reference / stage).mkdir(parents=True, exist_ok=True)
        for path in filter(Path.is_file, (plan.reference / stage).iterdir()):  # a folder is another stage's
            path.unlink()
        for name in [*(read_manifest(plan.folder / stage) or {})["outputs"], MANIFEST]:
            if may_publish(name, generated):
                shutil.copy(plan.folder / stage / name, plan.reference / stage)
        if not generated:
            hide_answers(plan.reference / stage)
    print(f"Copied {', '.join(stages)} to outputs/reference/{plan.settings.profile}")
    if report_is_stale(plan.reference):
        shutil.rmtree(plan.reference / "report")
        print("Removed the reference's report, which summed up the replaced rows")
    shipped = shipped_run(plan.settings.profile)
    if shipped.exists() and plan.settings.trains and is_checkout(plan.root):
        shutil.copy(main_run(plan.folder), shipped)
        print(f"Replaced the shipped run {shipped.name}")


def main(plan: Plan, arguments: Namespace) -> None:
    with undone_on_failure(plan.root):
        update_reference(plan)
        remake_all(plan.root)
