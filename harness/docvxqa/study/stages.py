"""The stages: their notebooks, the stages they read, and the settings they depend on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from docvxqa.core.settings import Settings

TRAINING = ("reader", "prior", "checkpoint", "run", "train")
EVALUATION = (*TRAINING, "recipe", "evaluate", "pilot")


@dataclass(frozen=True)
class Stage:
    name: str
    notebooks: tuple[str, ...]
    sections: tuple[str, ...]  # of the settings; the questions count for every stage
    needs: tuple[str, ...] = ("priors", "train", "controls")
    trains_more: bool = False  # has nothing to show without further training runs
    training: str = ""  # what to say of recipe and seeds, where they are not the profile's
    has_rivals: bool = False  # tests today's rivals and the user's own explainers
    part_of: str = ""  # the stage of which it runs one check alone
    reads_paper: bool = False
    audits: bool = False  # reads the released code, or its record
    reports: bool = False  # reads the committed references, and the fidelity studies that are up to date
    tells: str = ""  # a file of its own that is printed, if it wrote one
    pairs: bool = False  # with the rows that ship for the profile
    is_fidelity: bool = False
    needs_second_judge: bool = False
    labelled: Callable[[Settings], int | None] = lambda settings: None  # test questions for each set, if it adds some


STUDIES = ("curves", "causal", "evidence", "priors", "weights", "judge")
VARIED = {"priors": "the profile's, with each prior", "weights": "the profile's, with other weights and one seed"}
LABELLED = {"evidence": lambda settings: settings.fidelity.evidence_questions}
FIDELITY = tuple(f"fidelity/{name}" for name in STUDIES)
AUDIT_NOTEBOOKS = (
    "1_source", "2_mechanisms", "3_arithmetic", "4_freezing", "5_gamma_beta", "6_effects", "7_conclusions",
)  # fmt: skip
CHECKS = {"freezing": "4_freezing", "gamma-beta": "5_gamma_beta"}
STAGES = {
    stage.name: stage
    for stage in [
        Stage("priors", ("01_priors",), ("reader", "prior"), needs=(), tells="notes.txt"),
        Stage("train", ("02_train",), TRAINING, needs=("priors",)),
        Stage(
            "controls",
            ("02b_controls",),
            (*EVALUATION, "controls", "discrepancies"),
            needs=("priors", "train"),
            labelled=lambda settings: settings.controls.questions,
        ),
        Stage("table1", ("03_table1",), EVALUATION, has_rivals=True, reads_paper=True, tells="notes.txt"),
        Stage("table2", ("04_table2",), EVALUATION, trains_more=True, reads_paper=True),
        Stage("table5", ("05_table5",), EVALUATION, reads_paper=True),
        Stage(
            "discrepancies",
            tuple(f"06_discrepancies/{name}" for name in AUDIT_NOTEBOOKS),
            (*EVALUATION, "discrepancies"),
            needs=("priors", "train", "controls", "table1", "table2", "table5"),
            training="by arm, as are the seeds",
            reads_paper=True,
            audits=True,
            tells="source.txt",
        ),
        *(
            Stage(
                f"discrepancies/{check}",
                tuple(f"06_discrepancies/{name}" for name in ("1_source", notebook)),
                (*EVALUATION, "discrepancies"),
                training="by arm, as are the seeds",
                part_of="discrepancies",
                reads_paper=True,
                audits=True,
                tells="source.txt",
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
                has_rivals=name in ("curves", "evidence", "judge"),
                needs_second_judge=name == "judge",
                is_fidelity=True,
                labelled=LABELLED.get(name, Stage.labelled),
            )
            for i, name in enumerate(STUDIES, 1)
        ),
        Stage(
            "report",
            ("08_report",),
            EVALUATION,
            needs=("controls", "table1", "table2", "table5", "discrepancies"),
            reads_paper=True,
            reports=True,
        ),
        Stage("evaluate", ("09_evaluate",), EVALUATION, needs=(), has_rivals=True, pairs=True, tells="ranking.txt"),
    ]
}
GROUPS = {"repro": ("report",), "fidelity": FIDELITY}


def in_order(targets: Iterable[str]) -> list[Stage]:
    """The targets with all that they need."""
    wanted = [name for target in targets for name in GROUPS.get(target, (target,))]
    for name in wanted:
        wanted += [need for need in STAGES[name].needs if need not in wanted]
    return [stage for stage in STAGES.values() if stage.name in wanted]
