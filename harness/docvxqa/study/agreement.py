"""Does a run agree with the committed reference? Only a comparison that was made can say yes."""

import math
from pathlib import Path
from typing import Any

import pandas as pd
from docvxqa.core.columns import ARM, METRICS
from docvxqa.core.settings import CHANGES_NO_RESULT, SHAPES_NO_RUN, Settings
from docvxqa.store.files import fingerprint
from docvxqa.store.rows import read_rows
from docvxqa.study.plan import read_manifest, read_verdicts

TOLERANCE = 0.05  # in the mean of a method that has no training and no seed, on the same questions
SAME_ANSWERS = 0.9  # rounding flips a few close answers, and another model far more
UNTRAINED = ("unmasked-base", "raw-attention", "rollout", "grad-cam", "prior")


def section_of(manifest: dict[str, Any], name: str) -> dict[str, Any]:
    """One section of a run's settings. A setting that is newer than the manifest counts as its default."""
    return Settings().model_dump(mode="json")[name] | manifest["settings"][name]


def set_up_of(manifest: dict[str, Any]) -> tuple:
    recipe, prior, reader = (section_of(manifest, name) for name in ("recipe", "prior", "reader"))
    return recipe | {"warm_start": None}, prior, reader | dict.fromkeys(["bf16", *CHANGES_NO_RESULT["reader"]])


def training_of(manifest: dict[str, Any]) -> tuple:
    """What shapes each trained run. Which other runs were made beside it does not."""
    settings = manifest["settings"]
    warm = settings["recipe"].get("warm_start", False)  # not the default: runs older than it started cold
    ignored = SHAPES_NO_RUN | (set() if warm else {"warm_steps", "warm_lr"})
    training = {name: value for name, value in section_of(manifest, "train").items() if name not in ignored}
    # By their sizes, since the way in which questions are hashed differs between releases.
    sizes = {
        name: [own["train"], own["validation"]] for name, own in settings["data"]["sets"].items() if own["train"] != 0
    }
    sizes["cap"] = settings["data"].get("questions")
    return training, warm, settings["checkpoint"], manifest["models"].get("run"), sizes


def without_answers(rows: pd.DataFrame) -> pd.DataFrame:
    """Each answer as a short digest. Equal answers to one question stay equal, and none can be read."""
    said = rows.prediction.str.lower().str.split().str.join(" ")
    return rows.assign(prediction=[fingerprint(*one)[:4] for one in zip(rows.question_id, said, strict=True)])


def has_moved(now: dict[str, Any], then: dict[str, Any]) -> bool:
    """Whether two deciding differences lie further apart than their intervals allow, taken as independent."""
    lower, higher = sorted((now, then), key=lambda record: record["difference"])
    chance = math.hypot(lower["high"] - lower["difference"], higher["difference"] - higher["low"])
    return higher["difference"] - lower["difference"] > chance + 1e-9


def deciders(record: dict[str, Any]) -> set[str]:
    """A claim against other rivals, or other numbers of boxes, is another claim."""
    return {difference["comparison"] for difference in record["differences"] if difference["decides"]}


def by_claims(folder: Path, reference: Path) -> dict[str, str]:
    now, then = ({r["id"]: r for r in read_verdicts(stage) if r["effect"]} for stage in (folder, reference))
    if not (both := [name for name in now if name in then and deciders(now[name]) == deciders(then[name])]):
        return {"agrees": "not compared: the two runs have no measured claim in common"}
    moved = [f"{n} ({now[n]['effect']}, was {then[n]['effect']})" for n in both if has_moved(now[n], then[n])]
    other = [
        f"{n} ({now[n]['verdict']}, was {then[n]['verdict']})" for n in both if now[n]["verdict"] != then[n]["verdict"]
    ]
    return {
        "agrees": "no" if moved else "in its differences, but not in every verdict" if other else "yes",
        "claims compared": str(len(both)),
        "moved by more than chance": "; ".join(moved) or "none",
        "other verdicts": "; ".join(other) or "none",
    }


def by_rows(both: pd.DataFrame) -> dict[str, str]:
    """For one of the reference's own runs, which must give its rows again, on however few questions."""
    if both.empty:
        return {"agrees": "not compared: the two runs have no row in common"}
    same = (both.prediction == both.prediction_then).mean()
    verdict = "yes" if same >= SAME_ANSWERS else "no"
    return {"agrees": f"{verdict}: the given run repeats {same:.1%} of {len(both):,} answers of the reference"}


def largest_shift(both: pd.DataFrame) -> float:
    """In any arm's mean. Rounding can flip any one answer, which says nothing however few the questions are."""
    changes = pd.DataFrame({name: both[name] - both[f"{name}_then"] for name in METRICS})
    arms = [both[name] for name in ARM]
    return changes.groupby(arms).mean().abs().where(changes.ne(0).groupby(arms).sum() > 1).max().max()


def agreement(folder: Path, reference: Path) -> dict[str, str]:
    """Of one stage."""
    ours, theirs = read_manifest(folder), read_manifest(reference)
    if ours is None or theirs is None:
        return {"agrees": f"not compared: {'there is no reference' if ours else 'it has not run'}"}
    if (ours["key"], ours["finished"]) == (theirs["key"], theirs["finished"]):
        return {"agrees": "not compared: this run is the reference"}
    if set_up_of(ours) != set_up_of(theirs):
        return {"agrees": "not compared: another recipe, model or prior"}
    now, then = (read_rows(stage / "rows.parquet") for stage in (folder, reference))
    now = without_answers(now) if "published" in theirs else now
    both = now.merge(then, on=[*ARM, "seed", "question_id"], suffixes=("", "_then"))
    if ours["models"].get("run") in theirs["outputs"].values():
        found = by_rows(both)
    elif training_of(ours) != training_of(theirs):
        both = both[both.method.isin(UNTRAINED)]
        found = {"agrees": "not compared: it was trained differently"}
    elif not set(now.dataset) <= set(then.dataset):
        found = {"agrees": "not compared: other data sets"}
    else:
        found = by_claims(folder, reference)
    if len(both):
        found["same answer, same seed"] = f"{(both.prediction == both.prediction_then).mean():.1%}"
    same_precision = ours["settings"]["reader"]["bf16"] == theirs["settings"]["reader"]["bf16"]  # else answers flip
    if same_precision and (shift := largest_shift(both[both.method.isin(UNTRAINED)])) > TOLERANCE:
        found["agrees"] = f"no: the mean of a method without training moved by {shift:.2f}"
    return found
