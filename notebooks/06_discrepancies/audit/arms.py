"""The arms of the audit: one recipe per flipped switch, which of them a run can afford, and their effects."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from docvxqa.analysis import METRICS, Difference, differences_table
from docvxqa.analysis.verdicts import metric_name
from docvxqa.core.settings import Settings
from docvxqa.notebook import difference
from docvxqa.recipes import DEPARTURES, Recipe

FLIPS: dict[str, dict[str, Any]] = {  # from `corrected`, each named by its switch's id
    **{field.replace("_", "-"): {field: value} for field, value in DEPARTURES["released"].items()},
    "gamma-beta": {"gamma_beta": "equation"},
    "extra-answer-loss": {"extra_answer_loss": 0.0},
    "value-threshold": {"quantile_threshold": "value"},  # the paper's side of quantile-threshold
    "encoder-frozen": {"encoder_frozen": True},
    "decoder-alone": {"encoder_frozen": True, "decoder_frozen": False},
}
MEANINGS = {  # of the flips from `corrected` whose name does not tell which way they go
    "decoder-frozen": "decoder trains",
    "decoder-alone": "only it trains",
    "extra-answer-loss": "left out",
    "gamma-beta": "Eq. 3 literally",
    "quantile-threshold": "over all slots",
    "warm-start": "cold start",
    "paper": "whole recipe",
    "released": "whole recipe",
}
FREEZING = ("decoder-frozen", "encoder-frozen", "decoder-alone")
ALONE = {"discrepancies/freezing": FREEZING, "discrepancies/gamma-beta": ("gamma-beta",)}  # all that these measure
MAIN = (*FREEZING, "gamma-beta", "warm-start")
NAMED = ("decoder-frozen", "gamma-beta")
JUDGED = (*NAMED, "warm-start")  # these get verdicts, so they need more than one seed


@dataclass(frozen=True)
class Arm:
    name: str
    recipe: Recipe
    seeds: list[int]
    trains: bool = True  # if not, it evaluates the starting recipe's runs in another way
    left_out: str = ""  # why this run does not have it


def label(arm: str, start: str = "corrected") -> str:
    return f"{arm} ({MEANINGS[arm]})" if arm in MEANINGS and start == "corrected" else arm


def flipped(start: Recipe, changes: Mapping[str, Any]) -> Recipe:
    """A switch that is already flipped goes back to `corrected`."""
    if all(getattr(start, field) == value for field, value in changes.items()):
        return start.but(**{field: getattr(Recipe(), field) for field in changes})
    return start.but(**changes)


def plan_arms(settings: Settings, stage: str = "discrepancies") -> list[Arm]:
    """The first is the starting point: `corrected`, or, if nothing may be trained, the recipe that is trained."""
    audit = settings.discrepancies
    scope = audit.train if settings.trains else "none"
    start = settings.recipe if scope == "none" else Recipe()
    trained, only = settings.seeds, ALONE.get(stage)
    seeds, main_seeds, favoured, affordable = {
        "all": (audit.seeds, audit.main_seeds, MAIN, (*FLIPS, *DEPARTURES)),
        "main": (trained[:1], trained, JUDGED, (*MAIN, *DEPARTURES)),
        "named": (trained[:1], trained, NAMED, NAMED),
        "none": (trained[:1], trained[:1], (), ()),
    }[scope]
    recipes = {name: flipped(start, changes) for name, changes in FLIPS.items()}
    recipes |= {name: Recipe(name=name) for name in DEPARTURES if name != start.name}  # type: ignore[arg-type]
    arms = [Arm(start.name, start, sorted({*seeds, *main_seeds}))]
    for name, recipe in recipes.items():
        trains, reason = recipe.training_fields() != start.training_fields(), ""
        changed = {field for field, value in recipe if value != getattr(start, field)}
        if (fixed := settings.reader.fixed_switches) and changed & {*fixed, "quantile_threshold"}:
            reason = "not exercised: it does not apply to this reader"
        elif trains and name not in affordable:
            remedy = "set discrepancies.train=all" if settings.trains else "there is only the given run"
            reason = f"not run: it needs training; {remedy}"
        arms.append(Arm(name, recipe, main_seeds if name in favoured else seeds, trains, reason))
    return [arm for arm in arms if not only or arm is arms[0] or arm.name in only]


def against(name: str, arm: pd.DataFrame, start: pd.DataFrame, metric: str) -> Difference:
    """An arm minus the start's runs of the same seeds, so that nothing but the switch tells them apart."""
    return difference(name, arm, start[start.seed.isin(arm.seed)], metric)


def with_start(rows: pd.DataFrame, arm: str, selection: str) -> list[pd.DataFrame]:
    """An arm's masked rows, then those of `corrected`, as their own models judge them. Empty if the arm did not run."""
    own = rows[(rows.method == "docvxqa") & (rows.judge == "trained") & rows[selection].notna()]
    return [own[own.arm == name] for name in (arm, "corrected")] if arm in set(own.arm) else []


def effects_table(rows: pd.DataFrame, start: str, idle: Mapping[str, str]) -> pd.DataFrame:
    """Each arm minus the start, the largest change in ANLS first. `idle` arms get their reason instead of a zero."""
    by_arm = dict(list(rows.groupby("arm", sort=False)))
    measured = [name for name in by_arm if name != start and name not in idle]
    tables = [differences_table([against(name, by_arm[name], by_arm[start], m) for name in measured]) for m in METRICS]
    unmeasured = [
        {"comparison": name, "metric": metric_name(m), "note": why} for name, why in idle.items() for m in METRICS
    ]
    columns = [
        "comparison",
        "metric",
        "difference",
        "low",
        "high",
        "detected",
        "detectable",
        "seed_spread",
        "n",
        "note",
    ]
    table = pd.concat([*tables, pd.DataFrame(unmeasured)]).reindex(columns=columns).astype({"n": "Int64"})
    table["seeds"] = table.comparison.map({name: by_arm[name].seed.nunique() for name in measured}).astype("Int64")
    table.insert(0, "id", table.comparison)
    table["comparison"] = [label(name, start) for name in table.id]
    sizes = table.pivot(index="comparison", columns="metric", values="difference").abs()
    order = list(sizes.sort_values(["ANLS", "Pixel Ratio"], ascending=False).index)
    return table.sort_values("comparison", key=lambda names: names.map(order.index), kind="stable")


EXTRAS = ["detectable", "seed_spread", "n", "seeds"]  # an older run lacks the last


def ranked_effects(effects: pd.DataFrame) -> pd.DataFrame:
    """One line per arm, as text. A star marks a detected change."""

    def cell(row: Any) -> str:
        star = " *" if row.detected in ("higher", "lower") else ""
        return "" if pd.isna(row.difference) else f"{row.difference:+.3f} [{row.low:+.3f}, {row.high:+.3f}]{star}"

    cells = effects.assign(cell=[cell(row) for row in effects.itertuples()])
    wide = cells.pivot(index="comparison", columns="metric", values="cell")[[metric_name(m) for m in METRICS]]
    anls = effects[effects.metric == "ANLS"].set_index("comparison").reindex(columns=[*EXTRAS, "note"])
    extras = anls[["detectable", "seed_spread"]].map("{:.3f}".format, na_action="ignore").add_prefix("ANLS ")
    extras[["n", "seeds"]] = anls[["n", "seeds"]].astype("Int64").astype("string")
    table = extras.join(wide)[[*wide, *extras]].join(anls.note).astype(object).fillna("")
    return table.rename_axis(index="arm").reset_index()
