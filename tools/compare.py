"""`make compare`: what differs between two runs' settings, and between their results."""

from argparse import Namespace
from pathlib import Path

import pandas as pd
from docvxqa.analysis.differences import difference, differences_table
from docvxqa.core.columns import ARM, METRICS, QUESTION
from docvxqa.core.errors import StudyError
from docvxqa.store.rows import read_rows, write_csv
from docvxqa.study.plan import Plan, read_manifest
from docvxqa.study.stages import STAGES


def finished_stages(folder: Path) -> dict[str, dict]:
    if not (found := {name: manifest for name in STAGES if (manifest := read_manifest(folder / name))}):
        raise StudyError(f"{folder} holds no finished stage. Give a profile's folder, such as outputs/mini.")
    return found


def settings_that_differ(first: dict[str, dict], second: dict[str, dict]) -> pd.DataFrame:
    """Stage by stage, since each may have run with settings of its own."""

    def flat(manifest: dict) -> dict:
        about = manifest["settings"] | {"models": manifest["models"], "commit": manifest["code"]["commit"]}
        return pd.json_normalize(about).astype(object).iloc[0].to_dict()

    lines = []
    for stage in (name for name in first if name in second):
        a, b = flat(first[stage]), flat(second[stage])
        lines += [(name, str(a.get(name)), str(b.get(name)), stage) for name in a | b if a.get(name) != b.get(name)]
    table = pd.DataFrame(lines, columns=["setting", "A", "B", "stages"])
    return table.groupby(["setting", "A", "B"], as_index=False).stages.agg(" ".join)


def paired_differences(first: Path, second: Path, stage: str) -> pd.DataFrame:
    """A minus B for each arm and metric, on the questions that both have."""
    a, b = (dict(list(read_rows(run / stage / "rows.parquet").groupby(ARM, sort=False))) for run in (first, second))
    arms = [arm for arm in a if arm in b and arm[-1] != "none" and len(a[arm][QUESTION].merge(b[arm][QUESTION]))]
    names = pd.DataFrame([(stage, *arm) for arm in arms], columns=["stage", *ARM])
    tables = [differences_table([difference("", a[arm], b[arm], metric) for arm in arms]) for metric in METRICS]
    return pd.concat(names.join(table) for table in tables).drop(columns="comparison", errors="ignore")


def compare_runs(first: Path, second: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    a, b = finished_stages(first), finished_stages(second)
    stages = [name for name in a if name in b and "rows.parquet" in a[name]["outputs"]]
    tables = [table for stage in stages if len(table := paired_differences(first, second, stage))]
    if not tables:
        raise StudyError(f"{first} and {second} have no table with questions in common. Run one stage on both.")
    return settings_that_differ(a, b), pd.concat(tables)


def main(plan: Plan, arguments: Namespace) -> None:
    if not (arguments.first and arguments.second):
        raise StudyError("Name two runs: make compare A=<OUT/profile> B=<OUT/profile>.")

    settings, differences = compare_runs(Path(arguments.first).expanduser(), Path(arguments.second).expanduser())
    folder = plan.out / "compare"
    write_csv(folder / "settings.csv", settings)
    write_csv(folder / "differences.csv", differences)
    anls = differences[differences.metric == "ANLS"].drop(columns=["metric", "detectable", "seed_spread"])
    largest = anls.sort_values("difference", key=abs, ascending=False, kind="stable").head(30)
    print(settings.to_markdown(index=False, disable_numparse=True) if len(settings) else "The settings are the same.")
    detected = (anls.detected != "no").sum()
    print(f"\nThe largest paired differences in ANLS, A minus B. {detected} of {len(anls)} intervals exclude zero.")
    print(largest.to_markdown(index=False, floatfmt=".3f"), f"\nAll arms and metrics are in {folder}.", sep="\n")
