"""`make reference`: copy a finished run into outputs/reference/, and its trained model into the package."""

import shutil
from pathlib import Path

from docvxqa.data.generated import GENERATED
from docvxqa.errors import StudyError
from docvxqa.files import WEIGHTS
from docvxqa.pipeline.plan import MANIFEST, Plan, main_run, read_manifest
from docvxqa.pipeline.stages import FIDELITY, STAGES
from docvxqa.results.agreement import set_up_of

REPORTED = STAGES["report"].needs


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


def can_join(plan: Plan, stage: str) -> bool:
    """Whether the stage tested the reference's own trained runs. A fidelity study may train more beside them."""
    tested, trained = runs_behind(plan.folder / stage), runs_behind(plan.reference / "train")
    if not tested & trained:
        return False
    if stage in FIDELITY:
        return True
    ours, theirs = (read_manifest(folder / stage) for folder in (plan.folder, plan.reference))
    return tested <= trained and ours is not None and theirs is not None and set_up_of(ours) == set_up_of(theirs)


def add_stages(plan: Plan, stages: list[str]) -> None:
    """With a slow reader a whole run takes hours, so a reference may grow stage by stage."""
    if not stages:
        raise StudyError(f"{plan.folder} holds no finished run with these settings. Run `make repro` with them first.")
    for name in stages:
        if not can_join(plan, name):
            raise StudyError(f"{name} tested other trained runs than the reference's. Run `make repro` to replace all.")
    copy_stages(plan, stages)
    if set(stages) & set(REPORTED) and (plan.reference / "report").exists():
        shutil.rmtree(plan.reference / "report")
        print("Removed the reference's report, which summed up the replaced rows")


def update_reference(plan: Plan) -> None:
    if plan.folder.resolve() == plan.reference.resolve():
        raise StudyError("OUT is the reference itself. Run into another folder first.")
    current = [stage.name for stage in STAGES.values() if plan.is_current(stage)]
    reported = [name for name in current if name in REPORTED]
    joining = [name for name in reported if can_join(plan, name)]
    if "table1" not in current or ("report" not in current and joining == reported):
        add_stages(plan, joining + [name for name in current if name in FIDELITY])
        return
    shutil.rmtree(plan.reference, ignore_errors=True)
    copy_stages(plan, current)
    shipped = WEIGHTS / "runs" / f"{plan.settings.profile}.safetensors"
    if shipped.exists():
        shutil.copy(main_run(plan.folder), shipped)
        print(f"Replaced the shipped run {shipped.name}")
