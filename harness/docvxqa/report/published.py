"""A reference's rows as they ship with the package, and a user's methods set beside them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd
from docvxqa.analysis import ARM, QUESTION, compare, deciding, estimate, metric_name, score_of
from docvxqa.core.errors import StudyError
from docvxqa.report.names import method_name
from docvxqa.store.rows import read_csv, read_rows
from docvxqa.study.agreement import SAME_ANSWERS, SUMMARIES, without_answers
from docvxqa.study.plan import read_manifest

SHIPPED = [*ARM, "seed", "question_id", "document_id", "prediction", "accuracy", "anls", "pixel_ratio", "survives"]
COMPARISON = ["method", "rival", "metric", "difference", "low", "high", "n", "model"]


def rows_to_ship(folder: Path) -> pd.DataFrame:
    """Table 1 at equal area and on whole pages: digests and scores, and nothing of a page."""
    rows = read_rows(folder / "table1/rows.parquet")
    rows = rows[rows.area.notna() | (rows.method == "unmasked-base")]
    rows = rows if "published" in (read_manifest(folder / "table1") or {}) else without_answers(rows)
    costs = read_csv(folder / "table1/costs.csv").set_index("method").seconds_per_question
    return rows.filter([*SHIPPED, "area", "deciding", "scored_by"]).assign(seconds_per_question=rows.method.map(costs))


def shipped_rows(root: Path, profile: str) -> pd.DataFrame:
    return read_rows(root / SUMMARIES / f"{profile}.parquet")


def check_judge(here: pd.DataFrame, published: pd.DataFrame) -> float:
    both = without_answers(here).merge(published, on=[*ARM, "seed", "question_id"])
    if (same := (both.prediction_x == both.prediction_y).groupby(both.method).mean().min()) < SAME_ANSWERS:
        raise StudyError(
            f"This judge gives only {same:.0%} of the reference's answers, so their rows cannot be paired. Use the "
            "profile's own model, recipe and data. Or run `make table1`, which measures every method here."
        )
    return same


def ranking(rows: pd.DataFrame) -> pd.DataFrame:
    """At the deciding areas, which are averaged."""
    lines, metric = [], score_of(rows)
    for method, own in deciding(rows[rows.area.notna()]).groupby("method", sort=False):
        score = estimate(own, metric)
        lines.append(
            {
                "Method": method_name(str(method)),
                metric_name(metric): f"{score.value:.2f} " + "[{:.2f}, {:.2f}]".format(*score.interval()),
                "Survives": f"{own.survives.mean():.2f}",
                "Questions": score.questions,
                "Seconds": "" if pd.isna(cost := own.seconds_per_question.iloc[0]) else f"{cost:.3f}",
                "score": score.value,
            }
        )
    return pd.DataFrame(lines).sort_values("score", ascending=False, kind="stable").drop(columns="score")


def comparison(rows: pd.DataFrame, methods: Sequence[str]) -> pd.DataFrame:
    """Each of these methods minus every other: on all questions, and where the model is right and wrong."""
    whole = rows[rows.method == "unmasked-base"]
    groups = {"all": whole, "right": whole[whole.accuracy == 1], "wrong": whole[whole.accuracy < 1]}
    lines = []
    for model, group in groups.items():
        arms = dict(list(deciding(rows[rows.area.notna()]).merge(group[QUESTION]).groupby("method", sort=False)))
        pairs = [(method, rival) for method in methods for rival in arms if rival != method]
        for method, rival in pairs:
            for metric in ("anls", "accuracy", "survives"):
                found = compare(arms[method], arms[rival], metric)
                lines.append((method, rival, metric, found.value, *found.interval(), found.questions, model))
    return pd.DataFrame(lines, columns=COMPARISON)


def constant_maps(rows: pd.DataFrame, methods: Iterable[str]) -> str:
    """A sentence for each of these methods that gave one value to a whole page."""
    own = rows[rows.method.isin(list(methods))].drop_duplicates(["method", *QUESTION])
    return " ".join(
        f"The map of {method} is constant on {flat.sum()} of {len(flat)} questions, where chance picks its patches."
        for method, flat in (own.groupby("method").constant_map if "constant_map" in own else ())
        if flat.any()
    )
