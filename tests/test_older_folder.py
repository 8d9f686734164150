"""A folder that an earlier release's `docvxqa init` made keeps its notebooks, and must work with this package."""

import shutil
import subprocess

import nbformat
import pandas as pd
import pytest
from conftest import ROOT, make
from docvxqa.study.kernel import kernel
from test_pipeline import succeeded
from test_stored_files import OLD, RUN


@pytest.fixture(params=["06525f7"])
def folder(request, tmp_path):
    command = ["git", "archive", request.param, "notebooks", "params", "Makefile"]
    if (archive := subprocess.run(command, cwd=ROOT, capture_output=True)).returncode:
        pytest.skip("needs the repository's history")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    return tmp_path


def test_it_runs_with_its_own_profile_and_edits_and_loses_no_stored_work(folder):
    (folder / "params/mine.yaml").write_text("extends: smoke\nevaluate: {ks: [1, 7]}\ntrain: {warm_steps: 4}\n")
    notebook = nbformat.read(path := folder / "notebooks/05_table5.ipynb", 4)
    notebook.cells.insert(-1, nbformat.v4.new_code_cell('study.save_table("mine", table)'))
    nbformat.write(notebook, path)
    out = shutil.copytree(OLD, folder / "outputs/mine")

    assert "controls: left out" in succeeded(make("fidelity", "repro", "PROFILE=mine", folder=folder))
    assert "threshold=0.7 k=7" in set(pd.read_csv(out / "table5/mine.csv").setting)
    assert len(pd.read_csv(out / "report/claims.csv")) == 7
    assert (out / RUN.relative_to(OLD)).read_bytes() == RUN.read_bytes()
    assert {path.name: path.read_bytes() for path in (OLD / "table5").iterdir()} == {
        path.name: path.read_bytes() for path in (out / "format-1/table5").iterdir()
    }


def test_its_lesson_and_index_still_run(folder, monkeypatch):
    monkeypatch.chdir(folder)
    with kernel() as shared_kernel:
        for name in ("lesson", "00_index", "explain_your_page"):
            shared_kernel.run_notebook(folder / f"notebooks/{name}.ipynb", folder / f"{name}.ipynb", {})
    assert "Pixel Ratio" in (folder / "lesson.ipynb").read_text(encoding="utf-8")
