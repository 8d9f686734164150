"""The arms of the audit: one recipe per flipped switch, and which of them a run can afford."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from docvxqa.core.recipe import DEPARTURES, QUIRKS, Recipe
from docvxqa.core.settings import Settings
from docvxqa.models.finding import reads_queries_two_ways

FLIPS: dict[str, dict[str, Any]] = {  # from `corrected`, each named after what it does
    "decoder-trains": {"decoder_frozen": False},
    "gamma-beta": {"gamma_beta": "equation"},
    "encoder-frozen": {"encoder_frozen": True},
    "decoder-alone": {"encoder_frozen": True, "decoder_frozen": False},
    "no-extra-answer-loss": {"extra_answer_loss": 0.0},
    "gold-answer-mask": {"gold_answer_mask": True},
    "slot-quantile": {"quantile_threshold": "slots"},
    "value-threshold": {"quantile_threshold": "value"},
    "released-scorer": {"scorer": "released"},
    **{field.replace("_", "-"): {field: True} for field in QUIRKS},
}
SWITCHES = (*FLIPS, *DEPARTURES)
FREEZING = ("decoder-trains", "encoder-frozen", "decoder-alone")
NAMED = ("decoder-trains", "gamma-beta")  # these get verdicts of their own, so they have every seed
MAIN = (*NAMED, "no-zero-grad", "released")
REJUDGED = (*NAMED, "released")  # the paper's conclusions are judged again under these
OUR_BOXES = "our-boxes"
FEW_SEEDS = 3
SLOWER = {"a tenth": 0.1, "a hundredth": 0.01}  # the authors' rate is far below ours


@dataclass(frozen=True)
class Arm:
    name: str
    recipe: Recipe
    seeds: list[int]
    against: str = ""  # the arm from which it differs in one thing
    left_out: str = ""  # why this run does not have it


def flipped(start: Recipe, name: str) -> tuple[str, Recipe]:
    """A switch that is already flipped goes back to `corrected`, and its arm says so."""
    if name in DEPARTURES:
        return name, Recipe(name=name)  # type: ignore[arg-type]
    if name != "box-ranking" and all(getattr(start, field) == value for field, value in FLIPS[name].items()):
        return f"without-{name}", start.but(**{field: getattr(Recipe(), field) for field in FLIPS[name]})
    return name, start.but(**FLIPS[name])


def at_lower_rates(start: Arm, arm: Arm) -> Iterator[Arm]:
    """Each with a starting point of its own, or the rates would differ too."""
    for words, factor in SLOWER.items():
        rates, ending = {"reader_lr_factor": factor, "head_lr_factor": factor}, f" at {words} of the rates"
        yield Arm(start.name + ending, start.recipe.but(**rates), arm.seeds)
        yield Arm(arm.name + ending, arm.recipe.but(**rates), arm.seeds, start.name + ending)


def plan_arms(settings: Settings, asked: Sequence[str] = ()) -> list[Arm]:
    """The first is the starting point: `corrected`, or, if the profile trains no arms, the recipe that is trained."""
    audit = settings.discrepancies
    scope = audit.train if settings.trains else "none"
    in_scope = {"all": SWITCHES, "main": MAIN, "named": NAMED, "none": ()}[scope]
    affordable = asked if asked and settings.trains else in_scope
    every_seed = audit.main_seeds if audit.main_seeds and scope != "none" else settings.seeds
    few_seeds = audit.seeds if audit.seeds and scope != "none" else every_seed[:FEW_SEEDS]
    recipe = settings.recipe if scope == "none" else Recipe()
    start, arms = Arm(recipe.name, recipe, []), []
    for switch in (name for name in asked or SWITCHES if name != start.name):
        arm = Arm(*flipped(start.recipe, switch), every_seed if switch in NAMED else few_seeds, start.name)
        changed = {field for field, value in arm.recipe if value != getattr(start.recipe, field)}
        fixed = settings.reader.fixed_switches
        if fixed and changed & {*fixed, "quantile_threshold"}:
            arm = replace(arm, left_out="not exercised: it does not apply to this model")
        elif switch == "two-way-query" and not reads_queries_two_ways(settings.prior.model):
            arm = replace(arm, left_out="not exercised: it does not apply to this prior")
        elif arm.recipe.training_fields() != start.recipe.training_fields() and switch not in affordable:
            remedy = f"make discrepancies/{switch} measures it" if settings.trains else "there is only the given run"
            arm = replace(arm, left_out=f"not run: it needs training, and {remedy}")
        elif switch == "box-ranking":  # every other arm has the authors' rule too
            arm = replace(arm, against=OUR_BOXES)
            arms.append(Arm(OUR_BOXES, start.recipe.but(box_ranking=False), arm.seeds))
        elif arm.name == "no-zero-grad" and (asked or scope == "all"):
            arms += at_lower_rates(start, arm)
        arms.append(arm)
    return [replace(start, seeds=sorted({seed for arm in arms for seed in arm.seeds}) or few_seeds), *arms]
