"""nbval's checks must be able to fail."""

import subprocess
import sys

import nbformat
import pytest
from conftest import ROOT

VERIFIED = [*sorted(ROOT.glob("tests/*.ipynb")), ROOT / "notebooks/lesson.ipynb", ROOT / "notebooks/minimal.ipynb"]


def assert_executed(notebook):
    """nbval passes a notebook that is stripped of its outputs."""
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))


@pytest.mark.parametrize("path", VERIFIED, ids=lambda path: path.name)
def test_a_verified_notebook_has_its_outputs_and_a_stripped_one_fails(path):
    assert_executed(notebook := nbformat.read(path, 4))
    for cell in notebook.cells:
        cell.update(execution_count=None, outputs=[])
    with pytest.raises(AssertionError):
        assert_executed(notebook)


def test_a_changed_number_fails_under_the_makefiles_flags(tmp_path):
    stored = nbformat.v4.new_output("stream", name="stdout", text="0.55\n")
    cell = nbformat.v4.new_code_cell("print(0.54)", execution_count=1, outputs=[stored])
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "changed.ipynb")
    flags = [word for word in (ROOT / "Makefile").read_text().split() if word.startswith("--nbval")]
    result = subprocess.run([sys.executable, "-m", "pytest", *flags], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1 and "mismatch 'stdout'" in result.stdout
