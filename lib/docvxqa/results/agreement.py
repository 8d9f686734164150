"""Does a run agree with the committed reference?"""

from pathlib import Path
from typing import Any

import pandas as pd

from docvxqa.pipeline.plan import read_manifest
from docvxqa.results.rows import ARM, METRICS, read_rows
from docvxqa.settings import SHAPES_NO_RUN

TOLERANCE = 0.03  # in any arm's mean, beyond the range of its seeds
SAME_ANSWERS = 0.8  # between fp32 and bf16, where rounding flips close answers and moves the means of few questions
UNTRAINED = ("unmasked-base", "raw-attention", "rollout", "grad-cam", "prior", "random")


def set_up_of(manifest: dict[str, Any]) -> tuple:
    settings = manifest["settings"]
    return settings["recipe"], settings["prior"], settings["reader"] | {"bf16": None}


def training_of(manifest: dict[str, Any]) -> tuple:
    """What shapes each trained run. Which other runs were made beside it does not."""
    settings = manifest["settings"]["train"] | dict.fromkeys(SHAPES_NO_RUN)
    return settings, manifest["settings"]["checkpoint"], manifest["inputs"]["questions/train"]


def changes_in_means(both: pd.DataFrame) -> pd.DataFrame:
    """Per arm and metric, how far the mean moved and how far it may.

    Processors round differently, and training amplifies that until a run is as unlike its twin as another seed's.
    """
    now, then = list(METRICS), [f"{metric}_then" for metric in METRICS]
    seeds = both.groupby([*ARM, "seed"])[now + then].mean().groupby(ARM)
    means, ranges = seeds.mean(), seeds.max() - seeds.min()
    moved, allowed = (means[now] - means[then].to_numpy()).abs(), TOLERANCE + ranges[now] + ranges[then].to_numpy()
    return pd.DataFrame({"moved": moved.stack(), "allowed": allowed.stack()}).dropna().reset_index()


def agreement(folder: Path, reference: Path) -> dict[str, Any]:
    """Compare one stage's means over the questions and seeds that both have. Unlike runs are not compared."""
    ours, theirs = read_manifest(folder), read_manifest(reference)
    if ours is None or theirs is None:
        return {"agrees": "no reference" if ours else "not run"}
    if set_up_of(ours) != set_up_of(theirs):
        return {"agrees": "not comparable: another recipe, reader or prior"}
    both = read_rows(folder / "rows.parquet").merge(
        read_rows(reference / "rows.parquet"), on=[*ARM, "seed", "question_id"], suffixes=("", "_then")
    )
    same_precision = ours["settings"]["reader"]["bf16"] == theirs["settings"]["reader"]["bf16"]
    alike = same_precision and training_of(ours) == training_of(theirs)
    both = both if alike else both[both.method.isin(UNTRAINED)]
    if both.empty:
        return {"agrees": "not comparable: trained differently, or on other questions"}
    changes = changes_in_means(both)
    largest = changes.groupby(changes.method.isin(UNTRAINED).map({True: "untrained", False: "trained"})).moved.max()
    same_answers = (both.prediction == both.prediction_then).mean()
    agrees = (changes.moved <= changes.allowed).all() if same_precision else same_answers >= SAME_ANSWERS
    scope = "" if alike else f" (untrained methods only{'' if same_precision else ', in another precision'})"
    return {
        "agrees": ("yes" if agrees else "no") + scope,
        "rows compared": f"{len(both):,}",
        "same answer": f"{same_answers:.1%}",
        **{f"largest change in a mean, {kind}": f"{change:.3f}" for kind, change in largest.items()},
    }


def agreement_table(folder: Path, reference: Path, stages: list[str]) -> pd.DataFrame:
    return pd.DataFrame({"stage": name, **agreement(folder / name, reference / name)} for name in stages).fillna("")
