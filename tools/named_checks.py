"""Executes the two named checks' notebooks on a committed run's rows, since the run's own copies show real pages."""

from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from docvxqa.study.kernel import Kernel
from docvxqa.study.notebooks import notebook_path, read_notebook
from docvxqa.study.stages import CHECKS

OPENING = 'study = open_study("discrepancies", profile, overrides, out)'
LEFT_OUT = {"parameters", "needs-models"}
NOTE = (
    "> `make reports` executed this copy on the committed rows of `{profile}`. It leaves out the cells that need a "
    "model or a page."
)


def on_committed_rows(notebook: nbformat.NotebookNode, profile: str) -> nbformat.NotebookNode:
    cells = [cell for cell in notebook.cells[:-1] if not LEFT_OUT & set(cell.metadata.get("tags", ()))]  # less `finish`
    for cell in cells:
        opening = f"from audit.committed import CommittedAudit\n\nstudy = CommittedAudit({profile!r})"
        cell.source = cell.source.replace(OPENING, opening)
    cells[0].source += f"\n\n{NOTE.format(profile=profile)}"
    return nbformat.v4.new_notebook(cells=cells, metadata=notebook.metadata)


def executed_checks(folder: Path, root: Path, kernel: Kernel) -> dict[str, bytes]:
    """By their files' names, and without times, so that the same rows give the same bytes."""
    files = {}
    for name in CHECKS.values():
        source = read_notebook(root / notebook_path(f"06_discrepancies/{name}"))
        with TemporaryDirectory() as scratch:
            nbformat.write(on_committed_rows(source, folder.name), path := Path(scratch, "check.ipynb"))
            kernel.run_notebook(path, path, {})
            executed = read_notebook(path)
        executed.metadata = source.metadata
        for cell in executed.cells:
            cell.metadata = {}
        files[f"{name}.ipynb"] = nbformat.writes(executed).encode()
    return files
