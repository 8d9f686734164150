"""The paper's profiles, with small random checkpoints of the real classes, on data in the official layouts."""

import pandas as pd
import pytest
import tiny
import torch
from conftest import make
from docvxqa.store.rows import read_rows
from docvxqa.study.stages import STAGES

from tools.bench.workload import FONT, reader_settings

SMALL = (
    "reader.max_patches=64 reader.max_answer_tokens=3 train.head_width=16 train.steps=2 train.checks=1 "
    "evaluate.thresholds=[0.7] evaluate.baseline_thresholds=[0.5] evaluate.areas=[0.25] evaluate.ks=[1,3] "
    "train.warm_steps=2 "
    "fidelity.areas=[0.1,0.25] fidelity.randomised=[1] fidelity.prior_weights=[5] fidelity.minimality_weights=[0.5]"
)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return tiny.pix2struct(folder / "reader"), tiny.colpali(folder / "prior")


def run_study(models, out, profile, data, *targets, more=""):
    settings = f"reader.model={models[0]} prior.model={models[1]} reader.font={FONT} {SMALL} {more}"
    result = make(*targets, f"PROFILE={profile}", f"DATA={data}", f"OUT={out}", f"SET={settings}", "QUESTIONS=5")
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def assert_every_notebook_ran(folder, dataset):
    assert all((folder / stage / "manifest.json").exists() for stage in STAGES if not STAGES[stage].one_check)
    rows = read_rows(folder / "table1/rows.parquet")
    assert set(rows.dataset) == {dataset} and rows.method.nunique() == 8 and set(rows.patch_budget) == {64}
    assert "not the paper's set-up" in pd.read_csv(folder / "report/claims.csv").setup[0]


@pytest.mark.parametrize("dataset, recipe", [("docvqa", "corrected"), ("pfl", "released")])
def test_a_paper_profile_runs_every_notebook(models, tmp_path, dataset, recipe):
    data = getattr(tiny, dataset)(tmp_path / "data")
    run_study(
        models, tmp_path, f"paper-{dataset}", data, "fidelity", "repro", more=f"recipe={recipe} fidelity.train=true"
    )
    assert_every_notebook_ran(tmp_path / f"paper-{dataset}", dataset)


def test_the_authors_checkpoint_gives_tables_without_training(models, tmp_path):
    torch.save(tiny.authors_state(reader_settings(models[0], 64, 3)), tmp_path / "docvxqa_sp.pth")
    data, folder = tiny.docvqa(tmp_path / "data"), tmp_path / "paper-docvqa"
    (data / "docvqa/train_v1.0_withQT.json").unlink()
    said = run_study(models, tmp_path, "paper-docvqa", data, "repro", more=f"checkpoint={tmp_path}/docvxqa_sp.pth")
    assert "table2: left out, because it needs other training runs" in said and not list(folder.glob("*/runs"))
    assert set(pd.read_csv(folder / "table5/table.csv").n) == {4}
    assert pd.read_csv(folder / "report/claims.csv").set_index("id").evidence["prior-restores"].startswith("Not tested")


def test_make_check_forecasts_and_trains_nothing(models, tmp_path):
    said = run_study(models, tmp_path / "out", "paper-docvqa", tiny.docvqa(tmp_path / "data"), "check")
    assert all(part in said for part in ("training (3 runs of 2 steps)", "in all", "Memory:", "Disk:"))
    assert not (tmp_path / "out").exists()


@pytest.mark.real
def test_every_notebook_on_real_docvqa_pages(models, tmp_path, real_data):
    run_study(models, tmp_path, "paper-docvqa", real_data, "fidelity", "repro", more="fidelity.train=true")
    assert_every_notebook_ran(tmp_path / "paper-docvqa", "docvqa")
