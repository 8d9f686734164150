"""How every arm of the audit is trained and measured."""

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd
from docvxqa.core.recipe import Recipe
from docvxqa.experiment.explainers import whole_page
from docvxqa.notebook import UNMASKED, Example, Selection, docvxqa
from docvxqa.study import probes
from docvxqa.study.arms import FREEZING, OUR_BOXES, Arm, plan_arms
from docvxqa.study.stages import STAGES
from docvxqa.study.study import Study

OWN_RATES = (*FREEZING, "gamma-beta")
RATES = ["arm", "reader_lr_factor", "head_lr_factor", "validation_loss", "chosen"]


def other_rates(recipe: Recipe, factors: Sequence[float]) -> list[Recipe]:
    """The profile's rates, and then each of the two alone at each factor."""
    reader_trains = not (recipe.encoder_frozen and recipe.decoder_frozen)
    names = ["reader_lr_factor", "head_lr_factor"] if reader_trains else ["head_lr_factor"]
    return [recipe, *(recipe.but(**{name: factor}) for name in names for factor in factors)]


def choose_rates(study: Study, arm: Arm) -> tuple[Arm, pd.DataFrame]:
    """By the arm's own loss on validation pages, with its first seed."""

    def loss(recipe: Recipe) -> float:
        return study.run(arm.name, recipe, arm.seeds[0]).losses.best_validation()

    recipes = other_rates(arm.recipe, study.settings.discrepancies.rate_factors if study.data.validation else [])
    losses = study.run_in_parallel([partial(loss, recipe) for recipe in recipes])
    best = recipes[losses.index(min(losses))]
    lines = [
        (arm.name, r.reader_lr_factor, r.head_lr_factor, x, r is best) for r, x in zip(recipes, losses, strict=True)
    ]
    return replace(arm, recipe=best), pd.DataFrame(lines, columns=RATES)


def arms_of(study: Study, names: Container[str] | None = None) -> tuple[list[Arm], pd.DataFrame]:
    """The starting point, then these of the stage's arms that can run; and the rates that were tried for them."""
    start, *others = plan_arms(study.settings, STAGES[study.stage].arms)
    arms, tried = [start], []
    for arm in others:
        if arm.left_out or (names is not None and arm.name not in names):
            continue
        if arm.name in OWN_RATES:
            arm, rates = choose_rates(study, arm)
            tried.append(rates)
        arms.append(arm)
    return arms, pd.concat(tried) if tried else pd.DataFrame(columns=RATES)


def three_views(study: Study, arm: Arm, seed: int, examples: Sequence[Example]) -> pd.DataFrame:
    """At the paper's operating point, at equal area under the base model, and on whole pages."""
    run = study.run(arm.name, arm.recipe, seed)  # an arm that acts only at evaluation finds the start's run
    run = run if arm.name == OUR_BOXES else run.with_authors_boxes()
    measure = partial(study.evaluate, run=run, examples=examples, arm=arm.name)
    areas = [Selection(area=area) for area in study.deciding_areas]
    masked = measure(docvxqa(run), trained=[study.headline, Selection(cut=0.5)], base=areas)
    whole = measure(whole_page("unmasked-trained", seed), trained=[UNMASKED])
    return pd.concat([masked, whole]).assign(against=arm.against)


def convergence(study: Study, arms: Sequence[Arm]) -> pd.DataFrame:
    """The rows of the control `converged`, for arms that get a verdict."""
    measure = partial(probes.end_and_halfway, study, boxes=True)
    jobs = [partial(measure, arm.name, arm.recipe, seed) for arm in arms for seed in arm.seeds]
    return pd.concat(study.run_in_parallel(jobs)) if jobs and study.held_out else pd.DataFrame(columns=["dataset"])
