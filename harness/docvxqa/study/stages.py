"""The stages: their notebooks, and the stages that they read."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches

from docvxqa.core.errors import StudyError
from docvxqa.core.settings import Settings
from docvxqa.study.arms import FREEZING, SWITCHES


@dataclass(frozen=True)
class Stage:
    name: str
    notebooks: tuple[str, ...]
    needs: tuple[str, ...] = ("priors", "train", "controls")
    trains_more: bool = False  # has nothing to show without further training runs
    training: str = ""  # what to say of recipe and seeds, where they are not the profile's
    has_rivals: bool = False  # tests today's rivals and the user's own explainers
    audits: bool = False
    arms: tuple[str, ...] = ()  # of the audit, if it measures these and not the profile's choice
    reports: bool = False  # reads the committed references, and the fidelity studies that are up to date
    pairs: bool = False  # with the rows that ship for the profile
    is_fidelity: bool = False
    needs_second_judge: bool = False
    labelled: Callable[[Settings], int | None] = lambda settings: None  # test questions for each set, if it adds some


def audit(name: str, *notebooks: str, arms: tuple[str, ...] = ()) -> Stage:
    paths = tuple(f"06_discrepancies/{notebook}" for notebook in notebooks)
    return Stage(name, paths, training="by arm, as are the seeds", audits=True, arms=arms)


def fidelity(notebook: str) -> Stage:
    return Stage(f"fidelity/{notebook[2:]}", (f"07_fidelity/{notebook}",), is_fidelity=True)


AUDIT = ("1_source", "2_mechanisms", "3_arithmetic", "4_freezing", "5_gamma_beta", "6_effects", "7_conclusions")
TABLES = ("table1", "table2", "table5")
STAGES = {
    stage.name: stage
    for stage in [
        Stage("priors", ("01_priors",), needs=()),
        Stage("train", ("02_train",), needs=("priors",)),
        Stage("controls", ("02b_controls",), ("priors", "train"), labelled=lambda given: given.controls.questions),
        Stage("table1", ("03_table1",), has_rivals=True),
        Stage("table2", ("04_table2",), trains_more=True),
        Stage("table5", ("05_table5",)),
        replace(audit("discrepancies", *AUDIT), needs=(*Stage.needs, *TABLES)),
        *(audit(f"discrepancies/{name}", "6_effects", arms=(name,)) for name in SWITCHES if name != "gamma-beta"),
        audit("discrepancies/freezing", "1_source", "4_freezing", "6_effects", arms=FREEZING),
        audit("discrepancies/gamma-beta", "1_source", "5_gamma_beta", "6_effects", arms=("gamma-beta",)),
        audit("discrepancies/all", "6_effects", arms=SWITCHES),
        replace(fidelity("1_curves"), has_rivals=True),
        fidelity("2_causal"),
        replace(fidelity("3_evidence"), has_rivals=True, labelled=lambda given: given.fidelity.evidence_questions),
        replace(fidelity("4_priors"), trains_more=True, training="the profile's, with each prior"),
        replace(fidelity("5_weights"), trains_more=True, training="the profile's, with other weights and one seed"),
        replace(fidelity("6_judge"), has_rivals=True, needs_second_judge=True),
        Stage("report", ("08_report",), ("controls", *TABLES, "discrepancies"), reports=True),
        Stage("evaluate", ("09_evaluate",), needs=(), has_rivals=True, pairs=True),
    ]
}
FIDELITY = tuple(stage.name for stage in STAGES.values() if stage.is_fidelity)
GROUPS = {"repro": ("report",), "fidelity": FIDELITY}


def in_order(targets: Iterable[str]) -> list[Stage]:
    """The targets with all that they need."""
    wanted = [name for target in targets for name in GROUPS.get(target, (target,))]
    for name in wanted:
        if name not in STAGES:
            raise StudyError(f"There is no target {name}. Did you mean {get_close_matches(name, STAGES, 1, 0)[0]}?")
        wanted += [need for need in STAGES[name].needs if need not in wanted]
    return [stage for stage in STAGES.values() if stage.name in wanted]
