"""A folder that an earlier release's `docvxqa init` made keeps its notebooks, and must work with this package."""

import subprocess

import pandas as pd
import pytest
from conftest import ROOT, make
from test_pipeline import succeeded

RELEASES = ["06525f7"]


@pytest.mark.parametrize("commit", RELEASES)
def test_an_older_folder_still_runs_with_its_own_profile(tmp_path, commit):
    archive = subprocess.run(
        ["git", "archive", commit, "notebooks", "params", "Makefile"], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        pytest.skip("needs the repository's history")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    (tmp_path / "params/mine.yaml").write_text("extends: smoke\nevaluate: {ks: [1, 7]}\ntrain: {warm_steps: 4}\n")
    assert "controls: left out" in succeeded(make("fidelity", "repro", "PROFILE=mine", folder=tmp_path))
    assert "threshold=0.7 k=7" in set(pd.read_csv(tmp_path / "outputs/mine/table5/table.csv").setting)
    assert len(pd.read_csv(tmp_path / "outputs/mine/report/claims.csv")) == 7
