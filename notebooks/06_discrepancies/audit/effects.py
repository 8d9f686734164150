"""What the audit's arms changed. Each table is a function of the rows alone."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from docvxqa.analysis import METRICS, QUESTION, Difference, difference, differences_table, metric_name, score_of

from audit.arms import FREEZING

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
WHAT_TRAINS = {"decoder-frozen": "both train", "encoder-frozen": "neither trains", "decoder-alone": "decoder alone"}


def label(arm: str, start: str = "corrected") -> str:
    return f"{arm} ({MEANINGS[arm]})" if arm in MEANINGS and start == "corrected" else arm


def against(name: str, arm: pd.DataFrame, start: pd.DataFrame, metric: str, **claimed: Any) -> Difference:
    """An arm minus the start's runs of the same seeds, so that nothing but the switch tells them apart."""
    return difference(name, arm, start[start.seed.isin(arm.seed)], metric, **claimed)


def with_start(rows: pd.DataFrame, arm: str, selection: str) -> list[pd.DataFrame]:
    """An arm's masked rows, then those of `corrected`, as their own models judge them. Empty if the arm did not run."""
    own = rows[(rows.method == "docvxqa") & (rows.judge == "trained") & rows[selection].notna()]
    return [own[own.arm == name] for name in (arm, "corrected")] if arm in set(own.arm) else []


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


def gamma_beta_table(rows: pd.DataFrame) -> pd.DataFrame:
    differences = []
    for place, selection in {"at the cut": "cut", "at the quantile": "threshold"}.items():
        if pair := with_start(rows, "gamma-beta", selection):
            metrics = [metric for metric in (*METRICS, "context_recall") if pair[0][metric].notna().any()]
            differences += [against(f"Eq. 3 − code, {place}", pair[0], pair[1], metric) for metric in metrics]
    return differences_table(differences)


def gold_answer_table(rows: pd.DataFrame, start: str, start_sees_gold: bool) -> pd.DataFrame:
    """On the questions that the model gets wrong, with the same runs on both sides."""
    mistakes = rows[(rows.method == "unmasked-trained") & (rows.arm == start) & (rows.accuracy == 0)]
    wrong = headline_rows(rows).merge(mistakes[[*QUESTION, "seed"]])
    flipped = wrong[wrong.arm == "gold-answer-mask"]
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
