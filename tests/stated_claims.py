"""The claims that the notebooks state, for code that is no notebook."""

import ast
from functools import cache
from typing import Any

import nbformat
from docvxqa.analysis.claims import Claim
from docvxqa.core.folders import template_root
from docvxqa.study.stages import STAGES


@cache
def stated_in(notebook: str) -> dict[str, Any]:
    """What a notebook's imports and its cells tagged `claims` define."""
    names: dict[str, Any] = {}
    for cell in nbformat.read(template_root() / f"notebooks/{notebook}.ipynb", 4).cells:
        tree = ast.parse(cell.source if cell.cell_type == "code" else "")
        if "claims" not in cell.metadata.get("tags", ()):
            tree.body = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
        exec(compile(tree, notebook, "exec"), names)
    return names


def stated_claims() -> dict[str, tuple[str, Claim]]:
    """Each claim by its id, with the stage whose rows test it."""
    notebooks = [(stage.name, name) for stage in STAGES.values() if not stage.arms for name in stage.notebooks]
    stated = [(stage, value) for stage, name in notebooks for value in stated_in(name).values()]
    return {claim.id: (stage, claim) for stage, claim in stated if isinstance(claim, Claim)}
