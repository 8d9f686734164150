"""The manual's tables of times, from the committed manifests and benchmark."""

from pathlib import Path

import pandas as pd
from docvxqa.store.rows import read_csv
from docvxqa.study.plan import read_manifest
from docvxqa.study.stages import STAGES

TIMED = ("main", "main-cord", "receipts", "words", "smolvlm")


def stage_minutes(reference: Path) -> pd.DataFrame:
    def minutes(folder: Path) -> float | None:
        seconds = (read_manifest(folder) or {}).get("duration_seconds")
        return seconds and seconds / 60

    table = pd.DataFrame({name: {s: minutes(reference / name / s) for s in STAGES} for name in TIMED})
    table = table.dropna(how="all").dropna(how="all", axis="columns").astype(float)
    table.loc["all"] = table.sum()
    return table.map("{:.1f}".format, na_action="ignore").fillna("").reset_index(names="Stage")


def bench_lines(reference: Path, part: str) -> pd.DataFrame:
    """Those with a `baseline`, those of `explain`, or those of the `other` commands."""
    lines = read_csv(reference / "bench/bench.csv")
    lines[["baseline", "ours", "ratio"]] = lines[["baseline", "ours", "ratio"]].apply(pd.to_numeric).round(2)
    parts = lines.name.str.extract(r"explain-(?P<by>\w+)-(?P<Profile>\w+)-(?P<Page>\w+)-(?P<pages>\d+)")
    if part == "explain":
        parts = parts.assign(column=parts.by.str.title() + ", " + parts.pages, seconds=lines.ours.round(1)).dropna()
        return parts.pivot(index=["Profile", "Page"], columns="column", values="seconds").reset_index()
    chosen = lines.baseline.notna() if part == "baseline" else lines.baseline.isna() & parts.by.isna()
    return lines[chosen].dropna(axis="columns").rename(columns=str.title)
