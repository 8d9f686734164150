"""A stage's notebooks, and which of their cells can change a measurement."""

from collections.abc import Iterable
from pathlib import Path

import nbformat
from docvxqa.store.code import bare
from docvxqa.store.files import fingerprint
from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode

FROM_ROWS = {"claims", "shows"}  # tags of cells that need nothing but the rows
NOT_MEASURING = {*FROM_ROWS, "pages"}  # a cell with the last tag shows more, such as a page, and writes no rows


def notebook_path(name: str) -> Path:
    return Path("notebooks", f"{name}.ipynb")


def read_notebook(path: Path) -> NotebookNode:
    """Without the check against the schema, which takes longer than many a notebook's cells."""
    return nbformat.v4.reads(path.read_text(encoding="utf-8"))


def tags_of(cell: NotebookNode) -> set[str]:
    return set(cell.metadata.get("tags", ()))


def as_python(cell: NotebookNode) -> str:
    """A line such as `%time f()` becomes a call."""
    return TransformerManager().transform_cell(cell.source)


def notebook_hash(notebook: NotebookNode) -> str:
    """All that its executed copy depends on, prose included."""
    return fingerprint([(cell.source, sorted(tags_of(cell))) for cell in notebook.cells])


def measuring_hash(notebooks: Iterable[NotebookNode]) -> str:
    """Any cell may define an explainer, so one without a tag counts."""
    cells = [cell for notebook in notebooks for cell in notebook.cells if cell.cell_type == "code"]
    return fingerprint([bare(as_python(cell)) for cell in cells if not NOT_MEASURING & tags_of(cell)])
