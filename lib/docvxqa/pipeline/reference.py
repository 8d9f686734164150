"""`make reference`: copy a finished run into outputs/reference/, and its trained model into the package."""

import shutil
from pathlib import Path

from docvxqa.data.generated import GENERATED
from docvxqa.errors import StudyError
from docvxqa.files import WEIGHTS
from docvxqa.pipeline.plan import MANIFEST, Plan, main_run, read_manifest
from docvxqa.pipeline.stages import FIDELITY, STAGES
from docvxqa.results.agreement import set_up_of
from docvxqa.results.gating import read_controls

REPORTED = STAGES["report"].needs
TESTS = (*REPORTED, *FIDELITY)


def may_publish(name: str, generated: bool) -> bool:
    """Real pages and labels are not ours to pass on, and notebooks, reports and `pages` figures show them."""
    if "/" in name or name.endswith(".xlsx"):  # large, and made from what is kept
        return False
    return generated or not (name.startswith("pages") or name.endswith((".ipynb", ".html")))


def runs_behind(folder: Path) -> set[str]:
    """The hashes of the `train` stage's runs that a stage made or used. Others that it trained are its own affair."""
    outputs = (read_manifest(folder) or {}).get("outputs", {})
    return {content for name, content in outputs.items() if (folder / name).resolve().match("train/runs/*")}


def copy_stages(plan: Plan, stages: list[str]) -> None:
    generated = set(plan.settings.data.sets) <= set(GENERATED)
    for stage in stages:
        shutil.rmtree(plan.reference / stage, ignore_errors=True)
        (plan.reference / stage).mkdir(parents=True)
        for name in [*(read_manifest(plan.folder / stage) or {})["outputs"], MANIFEST]:
            if may_publish(name, generated):
                shutil.copy(plan.folder / stage / name, plan.reference / stage)
    print(f"Copied {', '.join(stages)} to outputs/reference/{plan.settings.profile}")
    shipped = WEIGHTS / "runs" / f"{plan.settings.profile}.safetensors"
    if "train" in stages and shipped.exists():
        shutil.copy(main_run(plan.folder), shipped)
        print(f"Replaced the shipped run {shipped.name}")


def brings_runs(plan: Plan, stages: list[str]) -> bool:
    """Whether a table tested runs that the reference's `train` lacks, so that this run's `train` must come with it."""
    trained = runs_behind(plan.reference / "train")
    return any(runs_behind(plan.folder / name) - trained for name in stages if name in REPORTED)


def obstacle(plan: Plan, stages: list[str]) -> str | None:
    """Why the stages cannot join the reference, if they cannot."""
    for name in stages:
        if not runs_behind(plan.folder / name) & runs_behind(plan.reference / "train"):
            return f"{name} tested other trained runs than the reference's"
        ours, theirs = read_manifest(plan.folder / name), read_manifest(plan.reference / name)
        if name in REPORTED and ours and theirs and set_up_of(ours) != set_up_of(theirs):
            return f"{name} used another recipe, reader or prior than the reference's"
    trained = runs_behind(plan.folder / "train")
    orphans = [name for name in TESTS if name not in stages and runs_behind(plan.reference / name) - trained]
    if orphans and brings_runs(plan, stages):
        return f"The reference's {orphans[0]} tested other trained runs than this run's"
    return None


def add_stages(plan: Plan, stages: list[str]) -> None:
    """With a slow reader a whole run takes hours, so a reference may grow stage by stage."""
    if not stages:
        raise StudyError(f"{plan.folder} holds no finished run with these settings. Run `make repro` with them first.")
    if reason := obstacle(plan, stages):
        raise StudyError(f"{reason}. Run `make repro` to replace all.")
    # Every study brings the controls with it. If they say the same, the report still holds.
    same_controls = read_controls(plan.folder).equals(read_controls(plan.reference))
    replaced = (set(stages) & set(REPORTED)) - ({"controls"} if same_controls else set())
    copy_stages(plan, ["priors", "train", *stages] if brings_runs(plan, stages) else stages)
    if replaced and (plan.reference / "report").exists():
        shutil.rmtree(plan.reference / "report")
        print("Removed the reference's report, which summed up the replaced rows")


def update_reference(plan: Plan) -> None:
    if plan.folder.resolve() == plan.reference.resolve():
        raise StudyError("OUT is the reference itself. Run into another folder first.")
    current = [stage.name for stage in STAGES.values() if plan.is_current(stage)]
    tests = [name for name in current if name in TESTS]
    if "report" in current or ("table1" in current and obstacle(plan, tests)):
        shutil.rmtree(plan.reference, ignore_errors=True)
        copy_stages(plan, current)
    else:
        add_stages(plan, tests)
