"""The committed runs: what the docs cite is whole, and follows from its rows."""

import pandas as pd
import pytest
from conftest import ROOT
from docvxqa.core.columns import ARM, METRICS
from docvxqa.core.folders import WEIGHTS
from docvxqa.store.files import file_hash
from docvxqa.store.rows import read_rows
from docvxqa.study.plan import MANIFEST, read_manifest

REFERENCE = ROOT / "outputs/reference"
SMOLVLM = REFERENCE / "smolvlm"


def stages_with(name):
    return sorted(path.parent.relative_to(REFERENCE).as_posix() for path in REFERENCE.glob(f"*/*/**/{name}"))


@pytest.mark.parametrize("stage", stages_with(MANIFEST))
def test_every_file_is_the_one_that_its_run_made(stage):
    found = {path.name: file_hash(path) for path in (REFERENCE / stage).glob("[!.]*") if path.name != MANIFEST}
    assert found and found.items() <= read_manifest(REFERENCE / stage)["outputs"].items()


@pytest.mark.parametrize("stage", stages_with("rows.parquet"))
def test_every_table_holds_the_means_of_its_rows(stage):
    means = read_rows(REFERENCE / stage / "rows.parquet").groupby(ARM)[METRICS].mean()
    table = pd.read_csv(REFERENCE / stage / "table.csv").set_index(ARM)[METRICS].sort_index()
    pd.testing.assert_frame_equal(table, means, check_dtype=False)


@pytest.mark.parametrize("stage", ["table1", "table2", "table5", "discrepancies", "fidelity/causal"])
def test_smolvlm_tests_the_shipped_head_on_the_same_real_questions(stage):
    rows, first = read_rows(SMOLVLM / stage / "rows.parquet"), read_rows(SMOLVLM / "table1/rows.parquet")
    assert set(rows.question_id) == set(first.question_id)
    assert rows.question_id.nunique() >= 80 and rows.document_id.nunique() >= 25
    assert file_hash(WEIGHTS / "runs/smolvlm.safetensors") in read_manifest(SMOLVLM / stage)["outputs"].values()
