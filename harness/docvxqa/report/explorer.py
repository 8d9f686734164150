"""What the report's explorer shows: the stored masks and answers of a few questions. Nothing is computed anew."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
from docvxqa.analysis import ARM
from docvxqa.report.names import method_name
from docvxqa.store.rows import read_rows
from vxqa.evaluate import NO_SEED

PAGES = "pages_sample.json"
FIELDS = ["method", "judge", "threshold", "area", "k", "kept", "prediction", "accuracy", "pixel_ratio", "survives"]
FIELDS += ["answer_recall", "context_recall"]


def explorer_data(folder: Path) -> dict[str, Any] | None:
    """None for a run without pages."""
    stages = ["table1", "table5"]
    if not (folder / stages[0] / PAGES).exists():
        return None
    paths = [folder / stage / "rows.parquet" for stage in stages]
    rows = pd.concat([read_rows(path) for path in paths if path.exists()], ignore_index=True)
    rows = rows[(rows.kept != "") & rows.seed.isin([NO_SEED, rows.seed[rows.seed != NO_SEED].min()])]
    shown = rows[rows.area.notna() | rows.method.isin(["docvxqa", "unmasked-base"]) & rows.cut.isna()]
    shown = shown.drop_duplicates([*ARM, "question_id"])
    pages = json.loads((folder / stages[0] / PAGES).read_bytes())
    questions = [
        {"key": f"{name}/{question}", "rows": json.loads(own[FIELDS].to_json(orient="records", double_precision=4))}
        | pages["questions"][f"{name}/{question}"]
        for (name, question), own in shown.groupby(["dataset", "question_id"], sort=False)
    ]
    return {
        "questions": questions,
        "pictures": pages["pictures"],
        "names": {method: method_name(method) for method in shown.method},
    }
