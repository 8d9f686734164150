"""`make reference`: copy a finished run into outputs/reference/, and its trained model into the package."""

import shutil
from pathlib import Path

from docvxqa.data.generated import GENERATED
from docvxqa.errors import StudyError
from docvxqa.files import WEIGHTS
from docvxqa.pipeline.plan import MANIFEST, Plan, main_run, read_manifest
from docvxqa.pipeline.stages import FIDELITY, STAGES


def may_publish(name: str, generated: bool) -> bool:
    """Real pages and labels are not ours to pass on, and notebooks, reports and `pages` figures show them."""
    if "/" in name or name.endswith(".xlsx"):  # large, and made from what is kept
        return False
    return generated or not (name.startswith("pages") or name.endswith((".ipynb", ".html")))


def runs_behind(folder: Path) -> set[str]:
    """The hashes of the trained runs that a stage made or used."""
    outputs = (read_manifest(folder) or {}).get("outputs", {})
    return {content for name, content in outputs.items() if "runs/" in name}


def copy_stages(plan: Plan, stages: list[str]) -> None:
    generated = set(plan.settings.data.sets) <= set(GENERATED)
    for stage in stages:
        shutil.rmtree(plan.reference / stage, ignore_errors=True)
        (plan.reference / stage).mkdir(parents=True)
        for name in [*(read_manifest(plan.folder / stage) or {})["outputs"], MANIFEST]:
            if may_publish(name, generated):
                shutil.copy(plan.folder / stage / name, plan.reference / stage)
    print(f"Copied {', '.join(stages)} to outputs/reference/{plan.settings.profile}")


def add_studies(plan: Plan, studies: list[str]) -> None:
    """With a slow reader the tables take hours, so studies of the very same trained runs may join them later."""
    if not studies:
        raise StudyError(f"{plan.folder} holds no finished run with these settings. Run `make repro` with them first.")
    for name in studies:
        if not runs_behind(plan.folder / name) & runs_behind(plan.reference / "train"):
            raise StudyError(f"{name} tested other trained runs than the reference's. Run `make repro` to replace all.")
    copy_stages(plan, studies)


def update_reference(plan: Plan) -> None:
    if plan.folder.resolve() == plan.reference.resolve():
        raise StudyError("OUT is the reference itself. Run into another folder first.")
    current = [stage.name for stage in STAGES.values() if plan.is_current(stage)]
    if "table1" not in current:
        add_studies(plan, [name for name in current if name in FIDELITY])
        return
    shutil.rmtree(plan.reference, ignore_errors=True)
    copy_stages(plan, current)
    shipped = WEIGHTS / "runs" / f"{plan.settings.profile}.safetensors"
    if shipped.exists():
        shutil.copy(main_run(plan.folder), shipped)
        print(f"Replaced the shipped run {shipped.name}")
