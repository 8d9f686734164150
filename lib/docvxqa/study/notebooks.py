"""What a notebook's cells depend on, and which of them can change a measurement."""

import ast
from pathlib import Path

import nbformat
from docvxqa.core.folders import PACKAGE
from docvxqa.store.files import fingerprint
from docvxqa.store.sources import AFTER_MEASURING, bare, files_behind, hashes_of, source_hash
from IPython.core.inputtransformer2 import TransformerManager

NOT_MEASURING = {"claims", "shows"}  # tags of cells that only judge or show rows


def notebook_path(name: str) -> Path:
    return Path("notebooks", f"{name}.ipynb")


def read_notebook(path: Path) -> nbformat.NotebookNode:
    return nbformat.read(path, 4)


def code_of(notebook: nbformat.NotebookNode, without: set[str]) -> list[str]:
    cells = [c for c in notebook.cells if c.cell_type == "code" and not without & set(c.metadata.get("tags", ()))]
    return [bare(TransformerManager().transform_cell(cell.source)) for cell in cells]


def notebook_hashes(name: str, root: Path) -> dict[str, str]:
    """By file: all that its executed copy depends on, prose included."""
    notebook = read_notebook(root / notebook_path(name))
    cells = [(cell.source, cell.metadata.get("tags", [])) for cell in notebook.cells]
    imported = hashes_of(files_behind(code_of(notebook, set()), root), root)
    return {notebook_path(name).as_posix(): fingerprint(cells), **imported}


def measuring_hash(notebook: nbformat.NotebookNode, root: Path) -> str:
    """Of the code that could change a row. Any cell may define an explainer, so one without a tag counts."""
    apart = tuple(f"{PACKAGE.name}.{layer}" for layer in AFTER_MEASURING)
    statements = [node for code in code_of(notebook, NOT_MEASURING) for node in ast.parse(code).body]
    counted = [s for s in statements if not (isinstance(s, ast.ImportFrom) and (s.module or "").startswith(apart))]
    return source_hash(map(ast.unparse, counted), root, AFTER_MEASURING)
