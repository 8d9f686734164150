"""What the audit's arms changed. Each table is a function of the rows alone."""

import math
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd
from docvxqa.analysis import (
    METRICS,
    QUESTION,
    Difference,
    Untestable,
    difference,
    differences_table,
    estimate,
    score_of,
)
from docvxqa.analysis.differences import Sign
from docvxqa.core.errors import NotMeasured

MEANINGS = {"gamma-beta": "as Eq. 3 has them", "paper": "whole recipe", "released": "whole recipe"}
EQUAL_AREA, WHOLE_PAGE = "Accuracy at equal area", "Accuracy on whole pages"
COLUMNS = ["id", "comparison", "metric", "difference", "low", "high", "detected", "detectable", "seed_spread", "n"]


def views_of(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    if "against" not in rows:
        raise NotMeasured("These arms were not measured with the authors' rule for boxes.")
    masked = rows[rows.method == "docvxqa"]
    return {
        "headline": masked[masked.k.notna()],
        "equal area": masked[masked.area.notna()],
        "cut": masked[masked.cut.notna()],
        "whole page": rows[rows.method == "unmasked-trained"],
    }


def pair(rows: pd.DataFrame, arm: str, view: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """An arm's rows, and those of the same seeds of the arm from which it differs in one thing."""
    shown = views_of(rows)[view]
    changed = shown[shown.arm == arm]
    if changed.empty:
        raise Untestable(f"it has no arm {arm}")
    return changed, shown[(shown.arm == changed.against.iloc[0]) & shown.seed.isin(changed.seed)]


def three_differences(rows: pd.DataFrame, arm: str, cause: str, expected: Sign = 0) -> list[Difference]:
    """Accuracy at the paper's operating point decides. The answer tells if that at equal area differs."""
    headline = pair(rows, arm, "headline")
    options = {"expected": expected, "cause": "it", "protocol": "At equal area under the base model"}
    return [
        difference("at the paper's threshold and k", *headline, "accuracy", expected, cause=cause),
        difference("its area there", *headline, "pixel_ratio", 0, needed=False),
        difference("at equal area, read by the base model", *pair(rows, arm, "equal area"), "accuracy", **options),  # type: ignore[arg-type]
        difference("on whole pages", *pair(rows, arm, "whole page"), "accuracy", 0, needed=False),
    ]


def scores_table(rows: pd.DataFrame, arms: list[str]) -> pd.DataFrame:
    """Each arm's accuracy in each view, and its area at the paper's operating point."""
    views, lines = views_of(rows), []
    for arm in (name for name in arms if name in set(rows.arm)):
        found = {name: estimate(view[view.arm == arm], "accuracy") for name, view in views.items() if name != "cut"}
        cells = {name: "{:.2f} [{:.2f}, {:.2f}]".format(one.value, *one.interval()) for name, one in found.items()}
        area = views["headline"].query("arm == @arm").pixel_ratio.mean()
        lines.append({"arm": arm, **cells, "headline's area": area, "seeds": found["headline"].seeds})
    return pd.DataFrame(lines)


def collapses_table(rows: pd.DataFrame) -> pd.DataFrame:
    """One line for each run. Its mask has collapsed if, at the cut 0.5, it is empty on at least half of the pages."""
    at_cut = views_of(rows)["cut"]
    by_run = at_cut.assign(empty=at_cut.pixel_ratio == 0).groupby(["arm", "seed"], as_index=False)
    table = by_run[[score_of(rows), "pixel_ratio", "empty"]].mean()
    return table.assign(collapsed=table["empty"] >= 0.5)


def count_of_collapses(rows: pd.DataFrame, arm: str) -> str:
    """Empty if no run on either side collapses."""
    changed, start = (collapses_table(side.assign(against="")).collapsed for side in pair(rows, arm, "cut"))
    if not (changed.any() or start.any()):
        return ""
    return f"The mask collapses in {changed.sum()} of {len(changed)} runs, and in {start.sum()} without this change."


def judges_table(rows: pd.DataFrame, arms: list[str]) -> pd.DataFrame:
    """Each judge's score, and how often it gives no answer. From the answer alone, the score is `judge-giveaway`."""
    views = {
        "whole page": rows[rows.method.isin(["unmasked-base", "unmasked-trained"])],
        "masked page": views_of(rows)["headline"],
        "answer alone": rows[rows.method == "answer-alone"],
    }
    lines = []
    for arm in ("base", *arms):
        for shown, view in views.items():
            said = view[view.judge == "base"] if arm == "base" else view[(view.arm == arm) & (view.judge == "trained")]
            if len(said):
                score = estimate(said, score_of(rows))
                lines.append((arm, shown, score.value, *score.interval(), said.no_answer.mean(), score.questions))
    return pd.DataFrame(lines, columns=["judge", "shown", "score", "low", "high", "no_answer", "n"])


def gold_answer_table(rows: pd.DataFrame) -> pd.DataFrame:
    """On the questions that the model gets wrong, with the same runs on both sides."""
    lines = []
    for arm in {"gold-answer-mask", "without-gold-answer-mask"} & set(rows.arm):
        whole = pair(rows, arm, "whole page")[0]
        sides = [side.merge(whole[whole.accuracy == 0][[*QUESTION, "seed"]]) for side in pair(rows, arm, "headline")]
        with_gold, without = sides if arm == "gold-answer-mask" else sides[::-1]
        lines += [difference("with − without the gold answer", with_gold, without, m) for m in METRICS if len(without)]
    return differences_table(lines)


def arm_effects(rows: pd.DataFrame, arm: str) -> pd.DataFrame:
    headline = pair(rows, arm, "headline")
    name = f"{arm} ({MEANINGS[arm]})" if arm in MEANINGS else arm
    found = [difference(name, *headline, metric) for metric in METRICS]
    for view, metric in {"equal area": EQUAL_AREA, "whole page": WHOLE_PAGE}.items():
        found.append(replace(difference(name, *pair(rows, arm, view), "accuracy"), metric=metric))
    return differences_table(found).assign(id=arm, note="", seeds=headline[0].seed.nunique())


def effects_table(rows: pd.DataFrame, idle: Mapping[str, str]) -> pd.DataFrame:
    """Each arm minus its start, the largest change in accuracy first. `idle` arms get a reason, and no zero."""
    arms = views_of(rows)["headline"].query("against != ''").arm.unique()
    tables = [arm_effects(rows, arm) for arm in arms if arm not in idle]
    tables.sort(key=lambda table: -abs(table.difference[0]))
    reasons = [
        {"id": arm, "comparison": arm, "metric": "Accuracy", "note": why, "n": math.nan} for arm, why in idle.items()
    ]
    table = pd.concat([*tables, pd.DataFrame(reasons)]).reindex(columns=[*COLUMNS, "note", "seeds"])
    return table.astype({"n": "Int64", "seeds": "Int64"})
