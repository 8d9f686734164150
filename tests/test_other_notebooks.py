import nbformat
import pytest
from conftest import ROOT, make
from docvxqa.core.folders import WEIGHTS
from docvxqa.store.files import file_hash
from docvxqa.study.kernel import kernel
from docvxqa.study.notebooks import read_notebook


@pytest.mark.slow
def test_pretraining_runs_and_unfit_weights_are_not_shipped(tmp_path):
    before = file_hash(WEIGHTS / "main-reader/model.safetensors")
    result = make("pretrain", "PROFILE=smoke", f"OUT={tmp_path}")
    assert "the shipped weights stay" in result.stdout, result.stderr
    (made,) = tmp_path.glob("pretrain/*/main-reader/model.safetensors")
    assert file_hash(WEIGHTS / "main-reader/model.safetensors") == before != file_hash(made)


def test_the_index_runs_and_links_every_notebook():
    with kernel() as shared_kernel:
        for name in ("explain_your_page.ipynb", "00_index.ipynb"):
            index = nbformat.writes(shared_kernel.run_notebook(read_notebook(ROOT / "notebooks" / name), {}))
    names = [
        path.relative_to(ROOT / "notebooks")
        for pattern in ("*", "0*/*")
        for path in ROOT.glob(f"notebooks/{pattern}.ipynb")
    ]
    assert [str(name) for name in names if f"({name})" not in index] == ["00_index.ipynb"]
    assert "`outputs/reference/main` has" in index


def test_every_thread_of_a_run_flushes_subnormal_floats():
    underflow = "import torch; torch.set_num_threads(2); tiny = torch.full((10**6,), 1e-30) * 1e-10"
    with kernel() as shared_kernel:
        shared_kernel.execute(f"{underflow}; assert not tiny.view(torch.int32).any()")
