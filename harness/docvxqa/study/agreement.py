"""Does a run agree with the committed reference? Only a comparison that was made can say yes."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from docvxqa.core.columns import ARM, COLUMNS, METRICS
from docvxqa.core.folders import study_root
from docvxqa.core.recipe import stored_variant
from docvxqa.core.settings import SHAPES_NO_RUN
from docvxqa.store.files import fingerprint
from docvxqa.store.rows import read_rows
from docvxqa.study.plan import read_manifest, read_verdicts, stored_settings

SUMMARIES = "params/references"
TOLERANCE = 0.05  # in the mean of a method that has no training and no seed, on the same questions
SAME_ANSWERS = 0.9  # rounding flips a few close answers, and another model far more
UNTRAINED = ("unmasked-base", "raw-attention", "rollout", "grad-cam", "prior")


@dataclass(frozen=True)
class Result:
    manifest: dict[str, Any]
    verdicts: list[dict[str, Any]]
    rows: Path | None


def result_in(folder: Path) -> Result | None:
    manifest = read_manifest(folder)
    return Result(manifest, read_verdicts(folder), folder / "rows.parquet") if manifest else None


def published(reference: Path) -> Result | None:
    """A stage of a reference. A folder made by `docvxqa init` has only the summary, with Table 1's rows."""
    root = study_root()
    if reference.exists() or root is None or not reference.is_relative_to(root / "outputs/reference"):
        return result_in(reference)
    profile, _, stage = reference.relative_to(root / "outputs/reference").as_posix().partition("/")
    path = root / SUMMARIES / f"{profile}.json"
    summary = json.loads(path.read_bytes()) if path.exists() else {}
    if stage not in summary.get("stages", {}):
        return None
    verdicts = [record for record in summary["verdicts"].values() if record["stage"] == stage]
    rows = path.with_suffix(".parquet") if stage == "table1" else None
    return Result(summary["stages"][stage] | {"published": {}}, verdicts, rows)


def set_up_of(manifest: dict[str, Any]) -> tuple:
    settings = stored_settings(manifest)
    return settings.recipe, settings.prior, settings.reader.model_dump(exclude={"bf16", "gradient_checkpointing"})


def training_of(manifest: dict[str, Any]) -> tuple:
    """What shapes each trained run. The questions count by their numbers, since releases hash them differently."""
    settings, variant = stored_settings(manifest), stored_variant(manifest, manifest["settings"]["recipe"])
    training = settings.train.model_dump(exclude={*SHAPES_NO_RUN, "warm_steps", "warm_lr"})
    sizes = {name: (size.train, size.validation) for name, size in settings.data.sets.items() if size.train != 0}
    return training, variant, settings.checkpoint, manifest["models"].get("run"), sizes, settings.data.questions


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


def by_claims(ours: Result, theirs: Result) -> dict[str, str]:
    now, then = ({record["id"]: record for record in run.verdicts if record["effect"]} for run in (ours, theirs))
    both = [name for name in now if name in then and deciders(now[name]) == deciders(then[name])]
    if not both:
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
    result, reference_result = result_in(folder), published(reference)
    if result is None or reference_result is None:
        return {"agrees": f"not compared: {'there is no reference' if result else 'it has not run'}"}
    ours, theirs = result.manifest, reference_result.manifest
    if (ours["key"], ours["finished"]) == (theirs["key"], theirs["finished"]):
        return {"agrees": "not compared: this run is the reference"}
    if set_up_of(ours) != set_up_of(theirs):
        return {"agrees": "not compared: another recipe, model or prior"}
    now, then = (read_rows(r.rows) if r.rows else pd.DataFrame(columns=COLUMNS) for r in (result, reference_result))
    now = without_answers(now) if "published" in theirs else now
    both = now.merge(then, on=[*ARM, "seed", "question_id"], suffixes=("", "_then"))
    if ours["models"].get("run") in theirs["outputs"].values():
        found = by_rows(both)
    elif training_of(ours) != training_of(theirs):
        both = both[both.method.isin(UNTRAINED)]
        found = {"agrees": "not compared: it was trained differently"}
    elif not set(now.dataset) <= set(theirs["settings"]["data"]["sets"]):
        found = {"agrees": "not compared: other data sets"}
    else:
        found = by_claims(result, reference_result)
    if len(both):
        found["same answer, same seed"] = f"{(both.prediction == both.prediction_then).mean():.1%}"
    same_precision = ours["settings"]["reader"]["bf16"] == theirs["settings"]["reader"]["bf16"]  # else answers flip
    shift = largest_shift(both[both.method.isin(UNTRAINED)]) if same_precision and len(both) else 0
    if shift > TOLERANCE:
        found["agrees"] = f"no: the mean of a method without training moved by {shift:.2f}"
    return found
