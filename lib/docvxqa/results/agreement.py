"""Does a run agree with the committed reference?"""

from pathlib import Path
from typing import Any

import pandas as pd

from docvxqa.pipeline.plan import read_manifest
from docvxqa.results.rows import ARM, METRICS, read_rows

TOLERANCE = 0.03  # in any arm's mean. Sums round differently between processors, and training amplifies that
UNTRAINED = ("unmasked-base", "raw-attention", "rollout", "grad-cam", "prior", "random")


def training_of(manifest: dict[str, Any]) -> tuple:
    settings = {key: value for key, value in manifest["settings"]["train"].items() if key != "seeds"}
    return settings, manifest["settings"]["checkpoint"], manifest["inputs"]["questions/train"]


def agreement(folder: Path, reference: Path) -> dict[str, Any]:
    """Compare one stage's means over the questions and seeds that both have. Unlike runs are not compared."""
    ours, theirs = read_manifest(folder), read_manifest(reference)
    if ours is None or theirs is None:
        return {"agrees": "no reference" if ours else "not run"}
    if any(ours["settings"][section] != theirs["settings"][section] for section in ("recipe", "reader", "prior")):
        return {"agrees": "not comparable: another recipe, reader or prior"}
    both = read_rows(folder / "rows.parquet").merge(
        read_rows(reference / "rows.parquet"), on=[*ARM, "seed", "question_id"], suffixes=("", "_then")
    )
    alike = training_of(ours) == training_of(theirs)
    both = both if alike else both[both.method.isin(UNTRAINED)]
    if both.empty:
        return {"agrees": "not comparable: trained differently, or on other questions"}
    means = both.groupby(ARM).mean(numeric_only=True)
    largest = max((means[metric] - means[f"{metric}_then"]).abs().max() for metric in METRICS)
    return {
        "agrees": ("yes" if largest <= TOLERANCE else "no") + ("" if alike else " (untrained methods only)"),
        "rows compared": f"{len(both):,}",
        "same answer": f"{(both.prediction == both.prediction_then).mean():.1%}",
        "largest change in a mean": f"{largest:.3f}",
    }


def agreement_table(folder: Path, reference: Path, stages: list[str]) -> pd.DataFrame:
    return pd.DataFrame({"stage": name, **agreement(folder / name, reference / name)} for name in stages).fillna("")
