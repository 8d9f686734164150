"""Rows and tables on disk."""

import re
from pathlib import Path

import pandas as pd
import pyarrow
from docvxqa.core.columns import SELECTION
from docvxqa.core.errors import StudyError, first_line
from docvxqa.store.files import FORMAT_VERSION, atomic, check_version

FORMULA = re.compile(r"'*[=+\-@\t\r]")

RENAMED_ARMS = {  # before format version 4, an arm had the name of the switch that it flipped
    "decoder-frozen": "decoder-trains",
    "warm-start": "cold-start",
    "extra-answer-loss": "no-extra-answer-loss",
    "quantile-threshold": "slot-quantile",
    "scorer": "released-scorer",
}


def under_name(rows: pd.DataFrame, variant: str) -> pd.DataFrame:
    return rows.replace({"method": {"docvxqa": variant}}) if variant and "method" in rows else rows


def write_rows(path: Path, rows: pd.DataFrame, variant: str = "") -> None:
    """A mask that is not the paper's is stored under its own name, and read back in the role of `docvxqa`."""
    stored = under_name(rows, variant).reset_index(drop=True)
    stored.attrs = {"format_version": FORMAT_VERSION} | ({"variant": variant} if variant else {})
    with atomic(path) as scratch:
        stored.to_parquet(scratch, compression="zstd", write_page_checksum=True)


def read_rows(path: Path) -> pd.DataFrame:
    try:
        rows = pd.read_parquet(path, page_checksum_verification=True)
    except (OSError, pyarrow.ArrowException) as error:
        raise StudyError(f"{path} is missing or damaged ({first_line(error)}). Run its stage again.") from error
    version, variant = rows.attrs.pop("format_version", None), rows.attrs.pop("variant", "")
    check_version(version, path)
    if variant:
        rows = rows.replace({"method": {variant: "docvxqa"}})
    if version == 1 and "setting" in rows:  # these had their numbers in the text alone
        numbers = {name: rows.setting.str.extract(rf"(?:^| ){name}=(\S+)")[0].astype(float) for name in SELECTION}
        rows = rows.assign(**numbers, arm=rows.get("arm", ""))
    if "setting" in rows and "survives" not in rows:  # the oldest did not measure it
        rows["survives"] = float("nan")
    if version < 4 and "arm" in rows:
        for old, new in RENAMED_ARMS.items():
            rows.loc[rows.arm == old, "setting"] = rows.setting.str.replace(f"arm={old} ", f"arm={new} ")
        rows["arm"] = rows.arm.replace(RENAMED_ARMS)
    if version < 5 and "method" in rows:  # only one method is known to have had the authors' rule
        rows["box_rule"] = rows.method.eq("released-boxes").map({True: "attention", False: ""})
    return rows


def csv_bytes(table: pd.DataFrame) -> bytes:
    """A spreadsheet would run a text such as `=1+1`, unless an apostrophe stands before it."""
    texts = table.select_dtypes(exclude=["number", "bool"]).map(
        lambda cell: f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell
    )
    return table.assign(**texts).to_csv(index=False, float_format="%.10g").encode()


def write_csv(path: Path, table: pd.DataFrame) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(csv_bytes(table))


def read_csv(path: Path) -> pd.DataFrame:
    """One of the study's own tables. A data set or a method may be named `2025` or `NA`, and stays text."""
    table = pd.read_csv(path, dtype=dict.fromkeys(("dataset", "method"), str), keep_default_na=False, na_values=[""])
    return table.replace(f"^'(?={FORMULA.pattern})", "", regex=True)
