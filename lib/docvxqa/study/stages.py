"""The stages: their notebooks, the stages they read, and the settings they depend on."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import nbformat
from docvxqa.core.settings import Settings
from docvxqa.store.files import fingerprint
from docvxqa.store.sources import imports_of, source_hash
from IPython.core.inputtransformer2 import TransformerManager

TRAINING = ("reader", "prior", "checkpoint", "run", "train")
EVALUATION = (*TRAINING, "recipe", "evaluate")


@dataclass(frozen=True)
class Stage:
    name: str
    notebooks: tuple[str, ...]
    sections: tuple[str, ...]  # of the settings; the questions count for every stage
    needs: tuple[str, ...] = ("priors", "train", "controls")
    trains_more: bool = False  # has nothing to show without further training runs
    training: str = ""  # what to say of recipe and seeds, where they are not the profile's
    has_rivals: bool = False  # tests today's rivals and the user's own explainers
    one_check: bool = False  # of the audit, alone


STUDIES = ("curves", "causal", "evidence", "priors", "weights")
VARIED = {"priors": "the profile's, with each prior", "weights": "the profile's, with other weights and one seed"}
FIDELITY = tuple(f"fidelity/{name}" for name in STUDIES)
AUDIT_NOTEBOOKS = ("1_source", "2_mechanisms", "3_effects", "4_freezing", "5_gamma_beta", "6_arithmetic")
CHECKS = {"freezing": "4_freezing", "gamma-beta": "5_gamma_beta"}
STAGES = {
    stage.name: stage
    for stage in [
        Stage("priors", ("01_priors",), ("prior",), needs=()),
        Stage("train", ("02_train",), TRAINING, needs=("priors",)),
        Stage("controls", ("02b_controls",), (*EVALUATION, "controls"), needs=("priors", "train")),
        Stage("table1", ("03_table1",), EVALUATION, has_rivals=True),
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
                f"discrepancies/{check}",
                tuple(f"06_discrepancies/{name}" for name in ("1_source", "3_effects", notebook)),
                (*EVALUATION, "discrepancies"),
                training="by arm, as are the seeds",
                one_check=True,
            )
            for check, notebook in CHECKS.items()
        ),
        *(
            Stage(
                f"fidelity/{name}",
                (f"07_fidelity/{i}_{name}",),
                (*EVALUATION, "fidelity"),
                trains_more=name in VARIED,
                training=VARIED.get(name, ""),
                has_rivals=name in ("curves", "evidence"),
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


def stage_code(stage: Stage, root: Path, settings: Settings) -> str:
    """A hash of the stage's notebooks and of the user's own code that the settings name, with all that they import."""
    cells = [cell for name in stage.notebooks for cell in nbformat.read(root / f"notebooks/{name}.ipynb", 4).cells]
    code = [TransformerManager().transform_cell(cell.source) for cell in cells if cell.cell_type == "code"]
    functions = list(settings.evaluate.functions.values())
    own = imports_of(settings.reader.kind, *settings.data.sets, *functions * stage.has_rivals)
    return fingerprint([cell.source for cell in cells], source_hash([*code, *own], root))
