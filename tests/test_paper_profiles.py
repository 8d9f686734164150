"""The paper's profiles, with small random checkpoints of the real classes, on data in the official layouts.

test_rehearsal.py has `paper-docvqa`.
"""

import pandas as pd
import pytest
import tiny
from conftest import make
from docvxqa.commands.bench.workload import FONT
from docvxqa.data.catalogue import load_data
from docvxqa.store.profiles import load_settings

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


@pytest.mark.slow
def test_the_pfl_profile_runs_in_two_processes_on_the_public_layout_and_leaves_out_a_broken_page(models, tmp_path):
    data = tiny.pfl(tmp_path / "data", public=True)
    broken = load_data(load_settings("paper-pfl", [f"data.root={data}", "data.questions=5"]).data).train[0]
    broken.load_page.path.write_bytes(broken.load_page.path.read_bytes()[:900])
    more = "recipe=released fidelity.train=true"
    said = run_study(models, tmp_path, "paper-pfl", data, "fidelity", "repro", "PROCESSES=2", more=more)
    tiny.assert_every_notebook_ran(tmp_path / "paper-pfl", "pfl")
    assert f"Left out of training: {broken.load_page.path} is cut off" in said
    assert "no weights fine-tuned on PFL" in pd.read_csv(tmp_path / "paper-pfl/report/claims.csv").setup[0]


@pytest.mark.real
def test_every_notebook_on_real_docvqa_pages(models, tmp_path, real_data):
    run_study(models, tmp_path, "paper-docvqa", real_data, "fidelity", "repro", more="fidelity.train=true")
    tiny.assert_every_notebook_ran(tmp_path / "paper-docvqa", "docvqa")
