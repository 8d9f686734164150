"""Does a run agree with the committed reference?"""

from pathlib import Path
from typing import Any

import pandas as pd
from docvxqa.analysis import ARM, METRICS, SELECTION
from docvxqa.analysis.claims import read_verdicts
from docvxqa.core.settings import SHAPES_NO_RUN, EvaluateSettings, Settings
from docvxqa.store.files import fingerprint
from docvxqa.store.rows import read_rows
from docvxqa.study.plan import read_manifest

TOLERANCE = 0.05  # in a headline mean, whatever the seeds and the processor
SAME_ANSWERS = 0.8  # between fp32 and bf16, where rounding flips close answers and moves the means of few questions
UNTRAINED = ("unmasked-base", "raw-attention", "rollout", "grad-cam", "prior", "random")


def section_of(manifest: dict[str, Any], name: str) -> dict[str, Any]:
    """One section of a run's settings. A setting that is newer than the manifest counts as its default."""
    return Settings().model_dump(mode="json")[name] | manifest["settings"][name]


def set_up_of(manifest: dict[str, Any]) -> tuple:
    recipe, prior, reader = (section_of(manifest, name) for name in ("recipe", "prior", "reader"))
    return recipe | {"warm_start": None}, prior, reader | {"bf16": None}


def training_of(manifest: dict[str, Any]) -> tuple:
    """What shapes each trained run. Which other runs were made beside it does not."""
    settings = manifest["settings"]
    warm = settings["recipe"].get("warm_start", False)  # not the default: runs older than it started cold
    ignored = SHAPES_NO_RUN | (set() if warm else {"warm_steps", "warm_lr"})
    training = {name: value for name, value in section_of(manifest, "train").items() if name not in ignored}
    return training, warm, settings["checkpoint"], manifest["models"].get("run"), manifest["inputs"]["questions/train"]


def headline(rows: pd.DataFrame, stage: str, choose: EvaluateSettings) -> pd.DataFrame:
    """Whole pages, the headline threshold and k, and the middle area. In Table 2, the cut at 0.5."""
    if stage == "table2":
        return rows[rows.cut.notna()]
    boxed = (rows.threshold == choose.threshold) & (rows.k == choose.k)
    return rows[rows[SELECTION].isna().all(axis=1) | boxed | (rows.area == choose.middle_area)]


def without_answers(rows: pd.DataFrame) -> pd.DataFrame:
    """Each answer as a short digest. Equal answers to one question stay equal, and none can be read."""
    said = rows.prediction.str.lower().str.split().str.join(" ")
    return rows.assign(prediction=[fingerprint(*one)[:4] for one in zip(rows.question_id, said, strict=True)])


def other_verdicts(folder: Path, reference: Path) -> list[str] | None:
    """The claims of this stage that the two runs judge differently. None if the reference stored no verdict."""
    now, then = ({record["id"]: record["verdict"] for record in read_verdicts(stage)} for stage in (folder, reference))
    return [name for name in now if then.get(name, now[name]) != now[name]] if then else None


def agreement(folder: Path, reference: Path) -> dict[str, Any]:
    """Compare one stage's headline means, over the questions that both runs have. Unlike runs are not compared."""
    ours, theirs = read_manifest(folder), read_manifest(reference)
    if ours is None or theirs is None:
        return {"agrees": "no reference" if ours else "not run"}
    if set_up_of(ours) != set_up_of(theirs):
        return {"agrees": "not comparable: another recipe, reader or prior"}
    same_precision = ours["settings"]["reader"]["bf16"] == theirs["settings"]["reader"]["bf16"]
    alike = same_precision and training_of(ours) == training_of(theirs)
    now, then = (read_rows(stage / "rows.parquet") for stage in (folder, reference))
    now = without_answers(now) if "published" in theirs else now
    shared = now[[*ARM, "question_id"]].drop_duplicates().merge(then[[*ARM, "question_id"]].drop_duplicates())
    shared = shared if alike else shared[shared.method.isin(UNTRAINED)]
    headlines = headline(now, folder.name, EvaluateSettings(**ours["settings"]["evaluate"]))
    compared = shared.merge(headlines[ARM].drop_duplicates())
    if compared.empty:
        return {"agrees": "not comparable: trained differently, or on other questions"}
    means_now, means_then = (rows.merge(compared).groupby(ARM)[METRICS].mean() for rows in (now, then))
    moved = (means_now - means_then).abs().max(axis=None)
    both = now.merge(shared).merge(then, on=[*ARM, "seed", "question_id"], suffixes=("", "_then"))
    same_answers = (both.prediction == both.prediction_then).mean()
    # Fewer questions or seeds detect less, so only runs of one size must reach the same verdicts.
    same_size = len(now) == len(then) and ours["inputs"]["questions/test"] == theirs["inputs"]["questions/test"]
    changed = other_verdicts(folder, reference) if alike and same_size else None
    agrees = moved <= TOLERANCE and not changed if same_precision else same_answers >= SAME_ANSWERS
    scope = "" if alike else f" (untrained methods only{'' if same_precision else ', in another precision'})"
    return {
        "agrees": ("yes" if agrees else "no") + scope,
        "largest change in a headline mean": f"{moved:.3f}",
        "other verdicts": "not compared" if changed is None else ", ".join(changed) or "none",
        "same answer, same seed": f"{same_answers:.1%}" if len(both) else "",
    }


def agreement_table(folder: Path, reference: Path, stages: list[str]) -> pd.DataFrame:
    return pd.DataFrame({"stage": name, **agreement(folder / name, reference / name)} for name in stages).fillna("")
