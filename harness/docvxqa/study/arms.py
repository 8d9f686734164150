"""The arms of the audit: one recipe per flipped switch, and which of them a run can afford."""

from dataclasses import dataclass
from typing import Any

from docvxqa.core.recipe import DEPARTURES, QUIRKS, Recipe
from docvxqa.core.settings import Settings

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
FREEZING = ("decoder-trains", "encoder-frozen", "decoder-alone")
MAIN = (*FREEZING, "gamma-beta")
NAMED = ("decoder-trains", "gamma-beta")  # these get verdicts of their own, so they have every seed
REJUDGED = (*NAMED, "released")  # the paper's conclusions are judged again under these
FEW_SEEDS = 3  # for the runs that this adds


@dataclass(frozen=True)
class Arm:
    name: str
    recipe: Recipe
    seeds: list[int]
    trains: bool = True  # if not, it evaluates the starting recipe's runs in another way
    left_out: str = ""  # why this run does not have it


def flipped(start: Recipe, name: str) -> tuple[str, Recipe]:
    """A switch that is already flipped goes back to `corrected`, and its arm says so."""
    if all(getattr(start, field) == value for field, value in FLIPS[name].items()):
        return f"without-{name}", start.but(**{field: getattr(Recipe(), field) for field in FLIPS[name]})
    return name, start.but(**FLIPS[name])


def plan_arms(settings: Settings) -> list[Arm]:
    """The first is the starting point: `corrected`, or, if nothing may be trained, the recipe that is trained."""
    audit = settings.discrepancies
    scope = audit.train if settings.trains else "none"
    start = settings.recipe if scope == "none" else Recipe()
    trained = settings.seeds
    seeds, main_seeds, favoured, affordable = {
        "all": (audit.seeds, audit.main_seeds, MAIN, (*FLIPS, *DEPARTURES)),
        "main": (trained[:1], trained, NAMED, (*MAIN, *DEPARTURES)),
        "named": (trained[:1], trained, NAMED, NAMED),
        "none": (trained[:1], trained[:1], (), ()),
    }[scope]
    recipes = dict(flipped(start, name) for name in FLIPS)
    recipes |= {name: Recipe(name=name) for name in DEPARTURES if name != start.name}  # type: ignore[arg-type]
    arms = [Arm(start.name, start, sorted({*seeds, *main_seeds}))]
    for name, recipe in recipes.items():
        trains, reason = recipe.training_fields() != start.training_fields(), ""
        changed = {field for field, value in recipe if value != getattr(start, field)}
        if (fixed := settings.reader.fixed_switches) and changed & {*fixed, "quantile_threshold"}:
            reason = "not exercised: it does not apply to this model"
        elif trains and name not in affordable:
            remedy = "set discrepancies.train=all" if settings.trains else "there is only the given run"
            reason = f"not run: it needs training; {remedy}"
        own_seeds = main_seeds if name in favoured else main_seeds[:FEW_SEEDS] if name in REJUDGED else seeds
        arms.append(Arm(name, recipe, own_seeds, trains, reason))
    return arms


def rejudged_arms(settings: Settings) -> list[Arm]:
    start, *others = plan_arms(settings)
    names = REJUDGED if settings.reader.traits.is_papers else NAMED
    return [start, *(arm for arm in others if arm.name in names)]
