"""The runs that lie in a study's folder, for the index."""

import pandas as pd
from docvxqa.core.folders import find_root
from docvxqa.study.plan import read_manifest
from docvxqa.study.stages import STAGES


def finished_runs() -> pd.DataFrame:
    root = find_root()
    folders = [*sorted(root.glob("outputs/*/")), *sorted(root.glob("outputs/reference/*/"))]
    finished = {f.relative_to(root): [name for name in STAGES if read_manifest(f / name)] for f in folders}
    lines = [(folder, ", ".join(names)) for folder, names in finished.items() if names]
    return pd.DataFrame(lines, columns=["folder", "finished stages"])


def reference_verdicts() -> pd.DataFrame:
    paths = sorted(find_root().glob("outputs/reference/*/report/claims.csv"))
    tables = [pd.read_csv(path).assign(run=path.parts[-3])[["run", "id", "verdict", "evidence"]] for path in paths]
    return pd.concat(tables) if tables else pd.DataFrame()
