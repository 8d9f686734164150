"""A stage's notebooks, and which of their cells can change a measurement.

nbformat takes most of a second to import, which a run with nothing to do should not wait for.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from docvxqa.store.code import bare
from docvxqa.store.files import fingerprint

FROM_ROWS = {"claims", "shows"}  # tags of cells that need nothing but the rows
NOT_MEASURING = {*FROM_ROWS, "pages"}  # a cell with the last tag shows more, such as a page, and writes no rows


def notebook_path(name: str) -> Path:
    return Path("notebooks", f"{name}.ipynb")


def read_notebook(path: Path) -> Any:
    """Without the check against the schema, which takes longer than many a notebook's cells."""
    import nbformat

    return nbformat.v4.reads(path.read_text(encoding="utf-8"))


def notebook_text(notebook: Any) -> str:
    import nbformat

    return nbformat.v4.writes(notebook)


def tags_of(cell: Any) -> set[str]:
    return set(cell["metadata"].get("tags", ()))


def as_python(cell: Any) -> str:
    """A line such as `%time f()` becomes a call."""
    from IPython.core.inputtransformer2 import TransformerManager

    return TransformerManager().transform_cell(cell.source)


def notebook_hash(path: Path) -> str:
    """All that its executed copy depends on, prose included."""
    cells = json.loads(path.read_bytes())["cells"]
    return fingerprint([("".join(cell["source"]), sorted(tags_of(cell))) for cell in cells])


def measuring_hash(notebooks: Iterable[Any]) -> str:
    """Any cell may define an explainer, so one without a tag counts."""
    cells = [cell for notebook in notebooks for cell in notebook.cells if cell.cell_type == "code"]
    return fingerprint([bare(as_python(cell)) for cell in cells if not NOT_MEASURING & tags_of(cell)])
