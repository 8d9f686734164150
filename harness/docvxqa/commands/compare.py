"""`make compare`: what differs between two runs' settings, and between their results."""

from argparse import Namespace
from pathlib import Path

import pandas as pd
from docvxqa.analysis.differences import difference, differences_table, signed
from docvxqa.analysis.paper_tables import papers_lines
from docvxqa.core.columns import ARM, METRICS
from docvxqa.core.errors import StudyError
from docvxqa.report.exports import plain_text
from docvxqa.store.rows import read_rows, write_csv
from docvxqa.study.plan import Plan, read_manifest
from docvxqa.study.stages import STAGES
from vxqa.example import SPLITS

MOST_OTHERS = 5  # lines for each stage, beyond the paper's own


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
    return table.groupby(["setting", "A", "B"]).stages.agg(" ".join).reset_index()


def splits_that_differ(first: dict[str, dict], second: dict[str, dict]) -> list[str]:
    """By the hashes of their questions, which cover the pages, the words, the boxes and the gold answers."""
    shared = [(first[stage]["inputs"], second[stage]["inputs"]) for stage in first if stage in second]
    return [name for name in SPLITS if any(a[f"questions/{name}"] != b[f"questions/{name}"] for a, b in shared)]


def paired_differences(first: Path, second: Path, stage: str) -> pd.DataFrame:
    """A minus B for each arm and metric, on the questions that both have. The paper's own lines come first."""
    rows = [read_rows(run / stage / "rows.parquet") for run in (first, second)]
    a, b = (dict(list(own.groupby(ARM, sort=False))) for own in rows)
    papers = []
    if stage.startswith("table"):
        papers = list(papers_lines(rows[0], int(stage[-1]))[ARM].itertuples(index=False, name=None))
    arms = [arm for arm in dict.fromkeys([*papers, *a]) if arm in b and arm[-1] != "none"]
    arms = [arm for arm in arms if set(a[arm].question_id) & set(b[arm].question_id)]
    names = pd.DataFrame([(stage, *arm, arm in papers) for arm in arms], columns=["stage", *ARM, "in_paper"])
    tables = [differences_table([difference("", a[arm], b[arm], metric) for arm in arms]) for metric in METRICS]
    return pd.concat(names.join(table) for table in tables).drop(columns="comparison", errors="ignore")


def one_line_each(differences: pd.DataFrame) -> pd.DataFrame:
    """One line for each arm, with its three metrics."""
    stars = differences.detected.ne("no").map({True: " *", False: ""})
    cells = differences.assign(cell=differences.difference.map(signed) + stars).set_index([*ARM, "n", "metric"]).cell
    return cells.unstack(sort=False).rename_axis(columns=None).reset_index().drop(columns="judge")


def printed(settings: pd.DataFrame, splits: list[str], differences: pd.DataFrame) -> str:
    parts = [plain_text(settings) if len(settings) else "The settings are the same."]
    if splits:
        parts.append(
            f"The data differ: the {' and '.join(splits)} questions, or their pages or gold answers, are not the same. "
            "Questions are paired by their ids."
        )
    parts.append("Each number is A minus B. A star marks a 95% interval that excludes zero.")
    for stage, own in differences[differences.in_paper].groupby("stage", sort=False):
        parts.append(f"Table {str(stage)[-1]}\n{plain_text(one_line_each(own))}")
    others = differences[~differences.in_paper & (differences.stage != "controls")]
    for stage, own in others.groupby("stage", sort=False):
        detected = own[own.detected != "no"].sort_values("difference", key=abs, ascending=False, kind="stable")
        if len(largest := detected[ARM].drop_duplicates().head(MOST_OTHERS)):
            parts.append(f"The largest other changes in {stage}\n{plain_text(one_line_each(largest.merge(own)))}")
    return "\n\n".join(parts)


def main(plan: Plan, arguments: Namespace) -> None:
    if not (arguments.first and arguments.second):
        raise StudyError("Name two runs: make compare A=<OUT/profile> B=<OUT/profile>.")

    first, second = Path(arguments.first).expanduser(), Path(arguments.second).expanduser()
    a, b = finished_stages(first), finished_stages(second)
    stages = [name for name in a if name in b and "rows.parquet" in a[name]["outputs"]]
    tables = [table for stage in stages if len(table := paired_differences(first, second, stage))]
    if not tables:
        raise StudyError(f"{first} and {second} have no table with questions in common. Run one stage on both.")
    settings, differences, folder = settings_that_differ(a, b), pd.concat(tables), plan.out / "compare"
    write_csv(folder / "settings.csv", settings)
    write_csv(folder / "differences.csv", differences)
    print(printed(settings, splits_that_differ(a, b), differences))
    print(f"\nAll arms are in {folder}, with their intervals.")
