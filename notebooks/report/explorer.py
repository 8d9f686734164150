"""What the report's explorer shows: the stored masks and answers of a few questions. Nothing is computed anew."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
from docvxqa.analysis import ARM
from docvxqa.experiment.explainers import NO_SEED
from docvxqa.store.rows import read_rows

from report.names import method_name

FIELDS = ["method", "judge", "threshold", "area", "k", "kept", "prediction", "anls", "pixel_ratio", "survives"]


def explorer_data(folder: Path, with_pages: bool) -> dict[str, Any] | None:
    """None for a run of format version 1, whose rows have no masks."""
    rows = pd.concat(
        read_rows(path) for stage in ("table1", "table5") if (path := folder / stage / "rows.parquet").exists()
    ).reset_index(drop=True)
    if "kept" not in rows:
        return None
    rows = rows[(rows.kept != "") & rows.seed.isin([NO_SEED, rows.seed[rows.seed != NO_SEED].min()])]
    shown = rows[rows.area.notna() | rows.method.isin(["docvxqa", "unmasked-base"])].drop_duplicates(
        [*ARM, "question_id"]
    )
    if not with_pages:  # a right answer would give the gold one away
        said = shown.prediction.str.lower().str.split().str.join(" ")
        numbers = said.groupby([shown.dataset, shown.question_id]).transform(lambda own: own.factorize()[0] + 1)
        shown = shown.assign(prediction="answer " + numbers.astype(str))
    path = folder / "table1" / "pages_sample.json"
    pages = json.loads(path.read_bytes()) if with_pages and path.exists() else {"pictures": {}, "questions": {}}
    questions = [
        {"key": f"{name}/{question}", "rows": json.loads(own[FIELDS].to_json(orient="records", double_precision=4))}
        | pages["questions"].get(f"{name}/{question}", {})
        for (name, question), own in shown.groupby(["dataset", "question_id"], sort=False)
    ]
    return {"questions": questions, "pictures": pages["pictures"], "names": {m: method_name(m) for m in shown.method}}
