"""The fidelity studies' questions, each as paired differences between the rows of its study."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from docvxqa.results.claims import BASELINES
from docvxqa.results.gating import Claim
from docvxqa.results.rows import setting_value
from docvxqa.results.statistics import QUESTION, estimate
from docvxqa.results.verdicts import Difference, Finding, difference

UNRELATED = 0.5  # a map whose rank correlation with the original falls below this has changed


def areas_under_curves(rows: pd.DataFrame) -> pd.DataFrame:
    """Per question: the mean height of ANLS over the range of areas, by the trapezoid rule."""
    rows = rows.assign(area=setting_value(rows, "area"), boxes=setting_value(rows, "k").notna())
    wide = rows.pivot(index=["method", "boxes", *QUESTION, "seed"], columns="area", values="anls")
    areas = wide.columns.to_numpy()
    heights = np.trapezoid(wide, areas) / np.ptp(areas) if len(areas) > 1 else wide.iloc[:, 0]
    return pd.DataFrame({"area_under_curve": heights}, wide.index).reset_index()


def against_others(rows: pd.DataFrame, others: tuple[str, ...], metric: str) -> list[Difference]:
    arm = dict(list(rows.groupby("method")))
    return [difference(f"docvxqa − {name}", arm["docvxqa"], arm[name], metric) for name in others if name in arm]


def curves(rows: pd.DataFrame) -> list[Difference]:
    return against_others(areas_under_curves(rows).query("not boxes"), (*BASELINES, "random"), "area_under_curve")


def causal(rows: pd.DataFrame) -> list[Difference]:
    learned = dict(list(rows[rows.method == "docvxqa"].groupby("test")))
    control = rows[(rows.method == "random") & (rows.test == "remove")]
    differences = [difference("its region removed − a random one", learned["remove"], control, "anls", -1)]
    if "randomise" in learned:
        destroyed = learned["randomise"].query("layers == layers.max()")
        excess = estimate(destroyed.assign(excess=destroyed.similarity - UNRELATED), "excess")
        differences.append(Difference(f"after randomising, beyond {UNRELATED}", "similarity", excess, -1))
    for change in sorted({"move", "swap"} & set(learned)):
        new, old = (learned[change][learned[change].place == place] for place in ("new", "old"))
        differences.append(difference(f"{change}: new place − old", new, old, "answer_recall"))
    return differences


def evidence(rows: pd.DataFrame) -> list[Difference]:
    """Against the explainers that, like DocVXQA, never see the gold answer."""
    return against_others(rows, ("raw-attention", "rollout", "grad-cam", "random"), "context_recall")


def priors(rows: pd.DataFrame) -> list[Difference]:
    astray = rows[(rows.prior == "both") & (rows.outcome == "another field")]
    if astray.empty:
        return []
    gap = estimate(astray.assign(gap=astray.mask_on_said - astray.mask_on_gold), "gap")
    return [Difference("on what it said − on the gold answer", "mask", gap)]


def trade_offs(rows: pd.DataFrame) -> pd.DataFrame:
    """Each setting's means. `front` marks those that no other beats on both ANLS and area."""
    means = rows.groupby(["prior_weight", "minimality_weight", "k"], as_index=False)[["anls", "pixel_ratio"]].mean()
    means = means.sort_values(["pixel_ratio", "anls"], ascending=[True, False])
    return means.assign(
        trade_off=means.anls - means.pixel_ratio, front=means.anls > means.anls.cummax().shift(fill_value=-1)
    )


def hypervolume(means: pd.DataFrame) -> float:
    """The share of the unit square of (Pixel Ratio, ANLS) that the front beats."""
    front = means[means.front]
    return float((np.diff([*front.pixel_ratio, 1]) * front.anls).sum())


def chosen_on_validation(rows: pd.DataFrame) -> pd.DataFrame:
    """The test rows of the setting with the best ANLS minus Pixel Ratio on validation documents."""
    best = trade_offs(rows[rows.split == "validation"]).nlargest(1, "trade_off")
    return rows[rows.split == "test"].merge(best[["prior_weight", "minimality_weight", "k"]])


def weights(rows: pd.DataFrame) -> list[Difference]:
    rows = rows.assign(trade_off=rows.anls - rows.pixel_ratio)
    default = rows[(rows.split == "test") & rows.default]
    return [difference("chosen − default", chosen_on_validation(rows), default, "trade_off")]


STUDIES: dict[str, tuple[Callable[[pd.DataFrame], list[Difference]], str]] = {
    "curves": (
        curves,
        "Over a range of equal areas, and without boxes, the learned mask answers better than every rival.",
    ),
    "causal": (causal, "The mask marks a cause: removing it hurts, and it follows both the weights and the evidence."),
    "evidence": (
        evidence,
        "At equal area it keeps more of the true context than rivals that do not see the gold answer.",
    ),
    "priors": (
        priors,
        "When the model answers with the wrong field, the mask points at that field, not at the gold one.",
    ),
    "weights": (weights, "Weights and k chosen on validation documents trade off better than the default ones."),
}


def judge_study(name: str, rows: pd.DataFrame, controls: pd.DataFrame | None = None) -> Finding:
    (test, text), stage = STUDIES[name], f"fidelity/{name}"
    claim = Claim(stage, text, stage, test)
    if name == "priors":  # it needs wrong answers, which the stress set is there to give, and it asks no judge
        claim = replace(claim, needs=("teacher", "learnable", "converged"), pools_stress_set=True)
    return claim.measured(rows) if controls is None else claim.judged(rows, controls)
