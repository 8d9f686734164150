"""The stages: their notebooks, the stages they read, and the settings they depend on."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import nbformat
from IPython.core.inputtransformer2 import TransformerManager

from docvxqa.files import PACKAGE, code_hash, file_hash, fingerprint

TRAINING = ("reader", "prior", "checkpoint", "train")
EVALUATION = (*TRAINING, "recipe", "evaluate")


@dataclass(frozen=True)
class Stage:
    name: str
    notebooks: tuple[str, ...]
    sections: tuple[str, ...]  # of the settings; the questions count for every stage
    needs: tuple[str, ...] = ("priors", "train", "controls")
    trains_more: bool = False  # has nothing to show without further training runs
    training: str = ""  # what to say of recipe and seeds, where they are not the profile's


STUDIES = ("curves", "causal", "evidence", "priors", "weights")
VARIED = {"priors": "the profile's, with each prior", "weights": "the profile's, with other weights and one seed"}
FIDELITY = tuple(f"fidelity/{name}" for name in STUDIES)
AUDIT_NOTEBOOKS = ("1_source", "2_mechanisms", "3_effects", "4_freezing", "5_gamma_beta", "6_arithmetic")
STAGES = {
    stage.name: stage
    for stage in [
        Stage("priors", ("01_priors",), ("prior",), needs=()),
        Stage("train", ("02_train",), TRAINING, needs=("priors",)),
        Stage("controls", ("02b_controls",), (*EVALUATION, "controls"), needs=("priors", "train")),
        Stage("table1", ("03_table1",), EVALUATION),
        Stage("table2", ("04_table2",), EVALUATION, trains_more=True),
        Stage("table5", ("05_table5",), EVALUATION),
        Stage(
            "discrepancies",
            tuple(f"06_discrepancies/{name}" for name in AUDIT_NOTEBOOKS),
            (*EVALUATION, "discrepancies"),
            training="by arm, as are the seeds",
        ),
        *(
            Stage(
                f"fidelity/{name}",
                (f"07_fidelity/{i}_{name}",),
                (*EVALUATION, "fidelity"),
                trains_more=name in VARIED,
                training=VARIED.get(name, ""),
            )
            for i, name in enumerate(STUDIES, 1)
        ),
        Stage("report", ("08_report",), EVALUATION, needs=("controls", "table1", "table2", "table5", "discrepancies")),
    ]
}
GROUPS = {"repro": ("report",), "fidelity": FIDELITY}


def in_order(targets: Iterable[str]) -> list[Stage]:
    """The targets with all that they need."""
    wanted = [name for target in targets for name in GROUPS.get(target, (target,))]
    for name in wanted:
        wanted += [need for need in STAGES[name].needs if need not in wanted]
    return [stage for stage in STAGES.values() if stage.name in wanted]


def imported_files(source: str | bytes) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and (node.module or "").split(".")[0] == "docvxqa":
            module = "/".join(str(node.module).split(".")[1:])
            candidates = [f"{module}.py", *(f"{module}/{alias.name}.py".lstrip("/") for alias in node.names)]
            yield from (name for name in candidates if (PACKAGE / name).is_file())


def stage_code(stage: Stage, root: Path) -> str:
    """A hash of the stage's notebooks and of every module that they import, however indirectly."""
    cells = [cell for name in stage.notebooks for cell in nbformat.read(root / f"notebooks/{name}.ipynb", 4).cells]
    code = [TransformerManager().transform_cell(cell.source) for cell in cells if cell.cell_type == "code"]
    modules = list({name for source in code for name in imported_files(source)})
    for module in modules:
        modules += set(imported_files((PACKAGE / module).read_bytes())) - set(modules)
    templates = [(PACKAGE / module).with_suffix(".html") for module in sorted(modules)]
    hashes = [file_hash(template) for template in templates if template.exists()]
    return fingerprint([cell.source for cell in cells], code_hash(modules), *hashes)
