"""The paper's profiles, with small random checkpoints of the real classes, on data in the official layouts."""

import pandas as pd
import pytest
import tiny
import torch
from conftest import make
from docvxqa.data.catalogue import load_data
from docvxqa.store.profiles import load_settings
from docvxqa.store.rows import read_rows
from docvxqa.study.stages import STAGES

from tools.bench.workload import FONT, reader_settings

SMALL = (
    "reader.max_patches=64 reader.max_answer_tokens=3 train.head_width=16 train.steps=2 train.checks=1 "
    "evaluate.thresholds=[0.7] evaluate.baseline_thresholds=[0.5] evaluate.areas=[0.25] evaluate.ks=[1,3] "
    "train.warm_steps=2 data.loaders=1 "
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
    assert set(rows.dataset) == {dataset} and rows.method.nunique() == 11 and set(rows.patch_budget) == {64}
    assert "not the paper's set-up" in pd.read_csv(folder / "report/claims.csv").setup[0]


def test_the_docvqa_profile_runs_every_notebook(models, tmp_path):
    data = tiny.docvqa(tmp_path / "data")
    run_study(models, tmp_path, "paper-docvqa", data, "fidelity", "repro", more="fidelity.train=true")
    assert_every_notebook_ran(tmp_path / "paper-docvqa", "docvqa")


def test_the_pfl_profile_runs_in_two_processes_on_the_public_layout_and_leaves_out_a_broken_page(models, tmp_path):
    data = tiny.pfl(tmp_path / "data", public=True)
    broken = load_data(load_settings("paper-pfl", [f"data.root={data}", "data.questions=5"]).data).train[0]
    broken.load_page.path.write_bytes(broken.load_page.path.read_bytes()[:900])
    more = "recipe=released fidelity.train=true"
    said = run_study(models, tmp_path, "paper-pfl", data, "fidelity", "repro", "PROCESSES=2", more=more)
    assert_every_notebook_ran(tmp_path / "paper-pfl", "pfl")
    assert f"Left out of training: {broken.load_page.path} is cut off" in said
    assert "no weights fine-tuned on PFL" in pd.read_csv(tmp_path / "paper-pfl/report/claims.csv").setup[0]


def test_the_authors_checkpoint_gives_tables_without_training(models, tmp_path):
    torch.save(tiny.authors_state(reader_settings(models[0], 64, 3)), tmp_path / "docvxqa_sp.pth")
    data, folder = tiny.docvqa(tmp_path / "data"), tmp_path / "paper-docvqa"
    (data / "docvqa/train_v1.0_withQT.json").unlink()
    said = run_study(models, tmp_path, "paper-docvqa", data, "repro", more=f"checkpoint={tmp_path}/docvxqa_sp.pth")
    assert "table2: left out, because it needs other training runs" in said and not list(folder.glob("*/runs"))
    assert set(pd.read_csv(folder / "table5/table.csv").n) == {4}
    assert pd.read_csv(folder / "report/claims.csv").set_index("id").evidence["prior-restores"].startswith("Not tested")


def test_make_check_forecasts_and_trains_nothing(models, tmp_path):
    said = run_study(models, tmp_path / "out", "paper-pfl", tiny.pfl(tmp_path / "data", public=True), "check")
    assert all(
        part in said
        for part in (
            "train (3 runs of 2 steps)",
            "table1 (up to",
            "in all",
            "SET=checkpoint=",
            "runs on the CPU",
            "Memory:",
            "Disk:",
        )
    )
    assert not (tmp_path / "out").exists()


@pytest.mark.real
def test_every_notebook_on_real_docvqa_pages(models, tmp_path, real_data):
    run_study(models, tmp_path, "paper-docvqa", real_data, "fidelity", "repro", more="fidelity.train=true")
    assert_every_notebook_ran(tmp_path / "paper-docvqa", "docvqa")
