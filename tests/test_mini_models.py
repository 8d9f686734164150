from docvxqa.files import WEIGHTS
from docvxqa.models import locate
from docvxqa.pipeline.plan import read_manifest
from test_stored_files import OLD


def test_the_models_that_stored_runs_name_are_as_they_were():
    revisions = read_manifest(OLD / "table5")["models"]
    assert {"reader": locate("mini-reader").revision, "prior": locate("mini-colpali").revision} == revisions


def test_each_shipped_model_is_small():
    assert max(path.stat().st_size for path in WEIGHTS.rglob("*.*")) < 3_000_000
