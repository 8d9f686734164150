"""The paper's seven claims, each as paired differences between rows of one table. Data sets are pooled."""

from collections.abc import Callable
from itertools import pairwise

import pandas as pd

from docvxqa.results.rows import METRICS, setting_value
from docvxqa.results.verdicts import Difference, Finding, difference

Test = Callable[[pd.DataFrame], list[Difference]]
BASELINES = ("raw-attention", "rollout", "grad-cam", "prior")


def beats_baselines(rows: pd.DataFrame) -> list[Difference]:
    equal = dict(list(rows[rows.setting.str.startswith("area=") & (rows.judge == "base")].groupby("method")))
    return [difference(f"docvxqa − {name}", equal["docvxqa"], equal[name], "anls") for name in BASELINES]


def objective_rows(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return dict(list(rows[rows.setting.str.startswith("cut=")].groupby("method")))


def minimality_collapses(rows: pd.DataFrame) -> list[Difference]:
    arm = objective_rows(rows)
    return [difference("S+M − S", arm["S+M"], arm["S"], metric, -1) for metric in ("pixel_ratio", "accuracy")]


def prior_restores(rows: pd.DataFrame) -> list[Difference]:
    """Context counts only where the data set labels it."""
    arm, metrics = objective_rows(rows), ["accuracy", "pixel_ratio", "context_recall"]
    return [difference("S+M+TI − S+M", arm["S+M+TI"], arm["S+M"], m) for m in metrics if rows[m].notna().any()]


def by_k(rows: pd.DataFrame) -> dict[int, pd.DataFrame]:
    return {int(k): group for k, group in rows.groupby(setting_value(rows, "k"))}


def k_monotone(rows: pd.DataFrame) -> list[Difference]:
    """Each metric must rise from the first k to the last, and fall at no step."""
    arm = by_k(rows)
    steps = [(min(arm), max(arm), True), *((low, high, False) for low, high in pairwise(arm))] if len(arm) > 1 else []
    return [
        difference(f"k={high} − k={low}", arm[high], arm[low], metric, needed=needed)
        for low, high, needed in steps
        for metric in METRICS
    ]


def k3_best(rows: pd.DataFrame) -> list[Difference]:
    """The paper gives no criterion. Ours is ANLS minus Pixel Ratio: a point of one is worth a point of the other."""
    arm = by_k(rows.assign(trade_off=rows.anls - rows.pixel_ratio))
    return [difference(f"k=3 − k={k}", arm[3], arm[k], "trade_off") for k in arm if k != 3 and 3 in arm]


def boxes_help(rows: pd.DataFrame) -> list[Difference]:
    learned = rows[(rows.method == "docvxqa") & (setting_value(rows, "threshold") >= 0.7)]
    boxed = setting_value(learned, "k").notna()
    if boxed.all() or not boxed.any():
        return []
    pair = ("with − without boxes", learned[boxed], learned[~boxed])
    return [difference(*pair, "anls"), difference(*pair, "pixel_ratio", -1)]


def utility_cost(rows: pd.DataFrame) -> list[Difference]:
    trained, base = (rows[rows.method == method] for method in ("unmasked-trained", "unmasked-base"))
    return [difference("trained − base, unmasked", trained, base, "accuracy", -1)]


CLAIMS: dict[str, tuple[str, Test, str]] = {  # the stage whose rows test it, the test, the claim
    "beats-baselines": (
        "table1",
        beats_baselines,
        "At the same area, DocVXQA's masks answer better than each baseline's.",
    ),
    "minimality-collapses": ("table2", minimality_collapses, "Adding minimality shrinks the mask and costs accuracy."),
    "prior-restores": ("table2", prior_restores, "Adding the prior brings back context and accuracy, for more area."),
    "k-monotone": ("table5", k_monotone, "Accuracy, ANLS and area rise with k."),
    "k3-best": ("table5", k3_best, "k = 3 is the best trade-off (our criterion: ANLS minus Pixel Ratio)."),
    "boxes-help": ("table1", boxes_help, "From threshold 0.7 up, boxes raise utility and lower area."),
    "utility-cost": ("table1", utility_cost, "Mask training lowers unmasked accuracy."),
}


def judge_claim(claim_id: str, rows: pd.DataFrame | None) -> Finding:
    _, test, claim = CLAIMS[claim_id]
    return Finding(claim_id, claim, [] if rows is None else test(rows))
