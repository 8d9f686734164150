"""Per-question rows and the tables of their means."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow

from docvxqa.errors import StudyError, first_line
from docvxqa.files import FORMAT_VERSION, atomic, check_version
from docvxqa.results.statistics import estimate

ARM = ["dataset", "method", "setting", "judge"]
METRICS = ["accuracy", "anls", "pixel_ratio"]
COLUMNS = [*ARM, "seed", "question_id", "document_id", "prediction", *METRICS]
IDENTITY = ["seed", "patch_budget"]  # numbers that are not averaged


def write_rows(path: Path, rows: pd.DataFrame) -> None:
    stored = rows.reset_index(drop=True)
    stored.attrs = {"format_version": FORMAT_VERSION}
    with atomic(path) as scratch:
        stored.to_parquet(scratch, compression="zstd", write_page_checksum=True)


def read_rows(path: Path) -> pd.DataFrame:
    try:
        rows = pd.read_parquet(path, page_checksum_verification=True)
    except (OSError, pyarrow.ArrowException) as error:
        raise StudyError(f"{path} is missing or damaged ({first_line(error)}). Run its stage again.") from error
    check_version(rows.attrs.pop("format_version", None), path)
    return rows


def is_sound(path: Path) -> bool:
    try:
        read_rows(path)
    except StudyError:
        return False
    return True


def write_csv(path: Path, table: pd.DataFrame) -> None:
    with atomic(path) as scratch:
        table.to_csv(scratch, index=False, float_format="%.10g")


def summarise(rows: pd.DataFrame) -> pd.DataFrame:
    """One line per arm. `n` counts questions; each has one row per seed."""
    averaged = [
        name for name in rows.select_dtypes("number") if name not in IDENTITY + METRICS and rows[name].notna().any()
    ]
    lines = []
    for arm, group in rows.groupby(ARM, sort=False):
        line = dict(zip(ARM, arm, strict=True)) | {"n": group.question_id.nunique(), **group[METRICS].mean()}
        for metric in ("anls", "accuracy"):
            interval = estimate(group, metric).interval() if group[metric].notna().any() else (np.nan, np.nan)
            line[f"{metric}_low"], line[f"{metric}_high"] = np.clip(interval, 0, 1)
        lines.append(
            line | {"documents": group.document_id.nunique(), "seeds": group.seed.nunique(), **group[averaged].mean()}
        )
    return pd.DataFrame(lines, columns=None if lines else [*ARM, "n", *METRICS, "anls_low", "anls_high"])


def setting_value(rows: pd.DataFrame, key: str) -> pd.Series:
    """The number after `key=` in each row's setting, or NaN."""
    return rows.setting.str.extract(rf"(?:^| ){key}=(\S+)")[0].astype(float)
