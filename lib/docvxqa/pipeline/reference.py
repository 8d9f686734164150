"""`make reference`: copy a finished run into outputs/reference/, and its trained model into the package."""

import shutil

from docvxqa.data.generated import GENERATED
from docvxqa.errors import StudyError
from docvxqa.files import WEIGHTS
from docvxqa.pipeline.plan import MANIFEST, Plan, main_run, read_manifest
from docvxqa.pipeline.stages import STAGES


def may_publish(name: str, generated: bool) -> bool:
    """Real pages and labels are not ours to pass on, and notebooks, reports and `pages` figures show them."""
    if "/" in name or name.endswith(".xlsx"):  # large, and made from what is kept
        return False
    return generated or not (name.startswith("pages") or name.endswith((".ipynb", ".html")))


def update_reference(plan: Plan) -> None:
    if plan.folder.resolve() == plan.reference.resolve():
        raise StudyError("OUT is the reference itself. Run into another folder first.")
    current = [stage.name for stage in STAGES.values() if plan.is_current(stage)]
    if "table1" not in current:
        raise StudyError(f"{plan.folder} holds no finished run with these settings. Run `make repro` with them first.")
    generated = set(plan.settings.data.sets) <= set(GENERATED)
    shutil.rmtree(plan.reference, ignore_errors=True)
    for stage in current:
        (plan.reference / stage).mkdir(parents=True)
        for name in [*(read_manifest(plan.folder / stage) or {})["outputs"], MANIFEST]:
            if may_publish(name, generated):
                shutil.copy(plan.folder / stage / name, plan.reference / stage)
    print(f"Copied {', '.join(current)} to outputs/reference/{plan.settings.profile}")
    shipped = WEIGHTS / "runs" / f"{plan.settings.profile}.safetensors"
    if shipped.exists():
        shutil.copy(main_run(plan.folder), shipped)
        print(f"Replaced the shipped run {shipped.name}")
