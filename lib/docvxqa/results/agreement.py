"""Does a run agree with the committed reference?"""

from pathlib import Path
from typing import Any

import pandas as pd

from docvxqa.pipeline.plan import read_manifest
from docvxqa.results.rows import ARM, METRICS, read_rows

TOLERANCE = 0.03  # in any arm's mean. Sums round differently between processors, and training amplifies that
SAME_ANSWERS = 0.8  # between fp32 and bf16, where rounding flips close answers and moves the means of few questions
UNTRAINED = ("unmasked-base", "raw-attention", "rollout", "grad-cam", "prior", "random")


def set_up_of(manifest: dict[str, Any]) -> tuple:
    settings = manifest["settings"]
    return settings["recipe"], settings["prior"], settings["reader"] | {"bf16": None}


def training_of(manifest: dict[str, Any]) -> tuple:
    settings = {key: value for key, value in manifest["settings"]["train"].items() if key != "seeds"}
    return settings, manifest["settings"]["checkpoint"], manifest["inputs"]["questions/train"]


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
    means = both.groupby(ARM).mean(numeric_only=True)
    largest = max((means[metric] - means[f"{metric}_then"]).abs().max() for metric in METRICS)
    same_answers = (both.prediction == both.prediction_then).mean()
    agrees = largest <= TOLERANCE if same_precision else same_answers >= SAME_ANSWERS
    scope = "" if alike else f" (untrained methods only{'' if same_precision else ', in another precision'})"
    return {
        "agrees": ("yes" if agrees else "no") + scope,
        "rows compared": f"{len(both):,}",
        "same answer": f"{same_answers:.1%}",
        "largest change in a mean": f"{largest:.3f}",
    }


def agreement_table(folder: Path, reference: Path, stages: list[str]) -> pd.DataFrame:
    return pd.DataFrame({"stage": name, **agreement(folder / name, reference / name)} for name in stages).fillna("")
