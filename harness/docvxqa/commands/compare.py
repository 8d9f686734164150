"""`make compare`: what differs between two runs' settings, and between their results."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from docvxqa.analysis import deciding, effect, score_of, with_authors_boxes
from docvxqa.analysis.differences import Difference, difference, differences_table
from docvxqa.analysis.paper_tables import papers_lines
from docvxqa.core.columns import ARM, COLUMNS, METRICS, SELECTION
from docvxqa.core.errors import StudyError, some_of
from docvxqa.core.folders import find_root
from docvxqa.core.recipe import stored_variant
from docvxqa.report.exports import plain_text
from docvxqa.store.rows import read_rows, write_csv
from docvxqa.study.agreement import Result, published
from docvxqa.study.plan import Plan, stored_settings
from docvxqa.study.stages import STAGES, TABLES
from vxqa.example import SPLITS

VERDICTS = {"negligible": "negligible", "inconclusive": "too close to call"}
Stages = dict[str, Result]


def finished_stages(folder: Path) -> Stages:
    """A profile's bare name stands for its reference, of which a folder made by `docvxqa init` has a summary."""
    place = folder if folder.exists() else find_root() / "outputs/reference" / folder
    if not (found := {name: result for name in STAGES if (result := published(place / name))}):
        raise StudyError(f"{folder} holds no finished stage. Give a profile's folder, such as outputs/main.")
    return found


def rows_of(result: Result) -> pd.DataFrame:
    """Those of a summary are all at equal area, and lack the other columns."""
    rows = read_rows(result.rows) if result.rows and result.rows.exists() else pd.DataFrame()
    return rows.reindex(columns=list(dict.fromkeys([*rows, *COLUMNS, *SELECTION, "box_rule"])))


def shared_manifests(first: Stages, second: Stages) -> dict[str, tuple[dict, dict]]:
    return {stage: (first[stage].manifest, second[stage].manifest) for stage in first if stage in second}


def settings_that_differ(first: Stages, second: Stages) -> pd.DataFrame:
    """Stage by stage, since each may have run with settings of its own."""

    def flat(manifest: dict) -> dict:
        about = stored_settings(manifest).model_dump() | {"models": manifest["models"]}
        return pd.json_normalize(about).astype(object).iloc[0].to_dict()

    lines = []
    for stage, manifests in shared_manifests(first, second).items():
        a, b = map(flat, manifests)
        lines += [(name, str(a.get(name)), str(b.get(name)), stage) for name in a | b if a.get(name) != b.get(name)]
    table = pd.DataFrame(lines, columns=["setting", "A", "B", "stages"])
    return table.groupby(["setting", "A", "B"]).stages.agg(" ".join).reset_index()


def splits_that_differ(first: Stages, second: Stages) -> list[str]:
    """By the hashes of their questions, which cover the pages, the words, the boxes and the gold answers."""
    shared = [(a["inputs"], b["inputs"]) for a, b in shared_manifests(first, second).values()]
    return [name for name in SPLITS if any(a[f"questions/{name}"] != b[f"questions/{name}"] for a, b in shared)]


def paired_differences(first: Stages, second: Stages, stage: str) -> pd.DataFrame:
    """A minus B for each arm and metric, on the questions that both have. The paper's own lines come first."""
    rows = [rows_of(first[stage]), rows_of(second[stage])]
    a, b = (dict(list(side.groupby(ARM, sort=False))) for side in rows)
    papers = []
    if stage in TABLES:
        papers = list(papers_lines(rows[0], int(stage[-1]))[ARM].itertuples(index=False, name=None))
    arms = [arm for arm in dict.fromkeys([*papers, *a]) if arm in b and arm[-1] != "none"]
    arms = [arm for arm in arms if set(a[arm].question_id) & set(b[arm].question_id)]
    names = pd.DataFrame([(stage, *arm, arm in papers) for arm in arms], columns=["stage", *ARM, "in_paper"])
    tables = [differences_table([difference("", a[arm], b[arm], metric) for arm in arms]) for metric in METRICS]
    return pd.concat(names.join(table) for table in tables).drop(columns="comparison", errors="ignore")


def code_that_differs(first: Stages, second: Stages) -> set[str]:
    """By file. The oldest manifests have one hash for all, and a summary has none."""

    def files(manifest: dict) -> dict[str, str]:
        return manifest.get("ingredients", {}).get("code", {"the package": manifest["code"]["hash"]})

    shared = [(a, b) for a, b in shared_manifests(first, second).values() if "code" in a and "code" in b]
    return {name for a, b in shared for name, _ in files(a).items() ^ files(b).items()}


def headline_changes(first: Stages, second: Stages) -> Iterator[Difference]:
    """Of the mask's headline row, and of its score at equal area, from whichever table has them."""
    stage = next((name for name in ("table1", "table5") if name in first and name in second), None)
    if stage is None:
        return
    choose = stored_settings(first[stage].manifest).evaluate
    rows = [rows_of(first[stage]), rows_of(second[stage])]
    a, b = (with_authors_boxes(side).query(f"threshold == {choose.threshold} and k == {choose.k}") for side in rows)
    if len(a) and len(b):
        place = f"At threshold {choose.threshold:g} with k = {choose.k}"
        yield from (difference(place, a, b, metric) for metric in (score_of(a), "pixel_ratio"))
    a, b = (side[(side.method == "docvxqa") & side.area.notna()] for side in rows)
    areas = set(deciding(b).area) & set(a.area)
    if areas:
        yield difference("At equal area", a[a.area.isin(areas)], b[b.area.isin(areas)], score_of(a))


def mask_name(stages: Stages) -> str:
    manifest = next(iter(stages.values())).manifest
    return stored_variant(manifest, manifest["settings"]["recipe"]) or "DocVXQA"


def printed(first: Path, second: Path, settings: pd.DataFrame) -> str:
    a, b = finished_stages(first), finished_stages(second)
    lines = [f"A is {mask_name(a)} in {first}, and B is {mask_name(b)} in {second}. A minus B, with 95% intervals:"]
    for change in headline_changes(a, b):
        verdict = VERDICTS.get(change.by_interval, "a change")
        lines.append(f"  {change.text}, {verdict}: going from B to A {effect(change)}.")
    lines += ["", plain_text(settings.drop(columns="stages")) if len(settings) else "The settings are the same."]
    if files := code_that_differs(a, b):
        lines.append(f"The code differs, in {some_of(files)}.")
    if splits := splits_that_differ(a, b):
        lines.append(
            f"The data differ: the {' and '.join(splits)} questions, or their pages or gold answers, are not the same. "
            "Questions are paired by their ids."
        )
    return "\n".join(lines)


def main(plan: Plan, arguments: Namespace) -> None:
    if not (arguments.first and arguments.second):
        raise StudyError("Name two runs: make compare A=<OUT/profile> B=<OUT/profile>.")

    first, second = Path(arguments.first).expanduser(), Path(arguments.second).expanduser()
    a, b = finished_stages(first), finished_stages(second)
    stages = [name for name in a if name in b and len(rows_of(a[name])) and len(rows_of(b[name]))]
    tables = [table for stage in stages if len(table := paired_differences(a, b, stage))]
    if not tables:
        raise StudyError(f"{first} and {second} have no table with questions in common. Run one stage on both.")
    settings, differences, folder = settings_that_differ(a, b), pd.concat(tables), plan.out / "compare"
    write_csv(folder / "settings.csv", settings)
    write_csv(folder / "differences.csv", differences)
    print(printed(first, second, settings))
    print(f"\nAll arms are in {folder}, with their intervals.")
