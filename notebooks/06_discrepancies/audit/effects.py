"""What the audit's arms changed. Each table is a function of the rows alone."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd
from docvxqa.analysis import (
    METRICS,
    QUESTION,
    Difference,
    difference,
    differences_table,
    effect,
    estimate,
    metric_name,
    score_of,
)
from docvxqa.study.arms import FREEZING

MEANINGS = {"gamma-beta": "as Eq. 3 has them", "paper": "whole recipe", "released": "whole recipe"}
WHAT_TRAINS = {"decoder-trains": "both train", "encoder-frozen": "neither trains", "decoder-alone": "decoder alone"}
OTHER_VIEWS = {  # which each named check gives beside its deciding difference
    "at the paper's threshold and k": ("k", "trained"),
    "at equal area, read by the base model": ("area", "base"),
}


def label(arm: str) -> str:
    return f"{arm} ({MEANINGS[arm]})" if arm in MEANINGS else arm


def against(name: str, arm: pd.DataFrame, start: pd.DataFrame, metric: str, **claimed: Any) -> Difference:
    """An arm minus the start's runs of the same seeds, so that nothing but the switch tells them apart."""
    return difference(name, arm, start[start.seed.isin(arm.seed)], metric, **claimed)


def with_start(rows: pd.DataFrame, arm: str, selection: str, judge: str = "trained") -> list[pd.DataFrame]:
    """An arm's masked rows, then those of `corrected`. Empty if the arm has none."""
    own = rows[(rows.method == "docvxqa") & (rows.judge == judge) & rows[selection].notna()]
    return [own[own.arm == name] for name in (arm, "corrected")] if arm in set(own.arm) else []


def other_views(rows: pd.DataFrame, arm: str) -> list[Difference]:
    pairs = {place: with_start(rows, arm, *view) for place, view in OTHER_VIEWS.items()}
    options = {"metric": score_of(rows), "expected": 0, "needed": False}
    return [against(place, *pair, **options) for place, pair in pairs.items() if pair]  # type: ignore[arg-type,misc]


def in_other_views(rows: pd.DataFrame, arm: str) -> str:
    return " ".join(f"{d.label[0].upper()}{d.label[1:]}, it {effect(d)}." for d in other_views(rows, arm))


def headline_rows(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows.k.notna() & (rows.judge == "trained")]


def freezing_views(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """At the deciding areas, or else at the headline threshold."""
    masked = rows[rows.area.notna()] if rows.area.notna().any() else rows[rows.k.notna()]
    return {
        "Whole page": rows[rows.method == "unmasked-trained"],
        "Masked, read by its own model": masked[masked.judge == "trained"],
        "Masked, read by the base model": masked[masked.judge == "base"],
    }


def freezing_table(rows: pd.DataFrame) -> pd.DataFrame:
    return differences_table(
        [
            against(f"{name}: {WHAT_TRAINS[arm]}", view[view.arm == arm], view[view.arm == "corrected"], score_of(rows))
            for name, view in freezing_views(rows).items()
            for arm in FREEZING
            if arm in set(view.arm)
        ]
    )


def judges_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Each judge's score, and how often it gives no answer. From the answer alone, the score is `judge-giveaway`."""
    masked = freezing_views(rows)["Masked, read by its own model"]
    views = {
        "whole page": rows[rows.method.str.startswith("unmasked-")],
        "masked page": masked,
        "answer alone": rows[rows.method == "answer-alone"],
    }
    lines = []
    for arm in ("base", "corrected", *FREEZING):
        for shown, view in views.items():
            own = view[view.judge == "base"] if arm == "base" else view[(view.arm == arm) & (view.judge == "trained")]
            if len(own):
                score = estimate(own, score_of(rows))
                silent = own.no_answer.mean() if "no_answer" in own else math.nan
                lines.append((arm, shown, score.value, *score.interval(), silent, score.questions))
    return pd.DataFrame(lines, columns=["judge", "shown", "score", "low", "high", "no_answer", "n"])


def collapses_table(rows: pd.DataFrame) -> pd.DataFrame:
    """One line for each run. Its mask has collapsed if, at the cut 0.5, it is empty on at least half of the pages."""
    at_cut = rows[(rows.method == "docvxqa") & rows.cut.notna() & rows.arm.isin(["corrected", "gamma-beta"])]
    by_run = at_cut.assign(empty=at_cut.pixel_ratio == 0).groupby(["arm", "seed"], as_index=False)
    table = by_run[[score_of(rows), "pixel_ratio", "empty"]].mean()
    return table.assign(collapsed=table["empty"] >= 0.5)


def gamma_beta_table(rows: pd.DataFrame) -> pd.DataFrame:
    differences = []
    for place, view in {"at the cut": ("cut", "trained"), **OTHER_VIEWS}.items():
        if pair := with_start(rows, "gamma-beta", *view):
            metrics = [metric for metric in (*METRICS, "context_recall") if pair[0][metric].notna().any()]
            differences += [against(f"Eq. 3 − code, {place}", pair[0], pair[1], metric) for metric in metrics]
    return differences_table(differences)


def gold_answer_table(rows: pd.DataFrame, start: str, start_sees_gold: bool) -> pd.DataFrame:
    """On the questions that the model gets wrong, with the same runs on both sides."""
    mistakes = rows[(rows.method == "unmasked-trained") & (rows.arm == start) & (rows.accuracy == 0)]
    wrong = headline_rows(rows).merge(mistakes[[*QUESTION, "seed"]])
    flipped = wrong[wrong.arm.str.endswith("gold-answer-mask")]
    pair = [flipped, wrong[(wrong.arm == start) & wrong.seed.isin(flipped.seed)]]
    with_gold, without = pair[::-1] if start_sees_gold else pair
    metrics = METRICS if len(flipped) else []
    return differences_table([difference("with − without the gold answer", with_gold, without, m) for m in metrics])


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
    table["comparison"] = table.id.map(label)
    sizes = table.pivot(index="comparison", columns="metric", values="difference").abs()
    order = list(sizes.sort_values(["ANLS", "Pixel Ratio"], ascending=False).index)
    return table.sort_values("comparison", key=lambda names: names.map(order.index), kind="stable")
