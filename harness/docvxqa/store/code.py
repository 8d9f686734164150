"""Our code's part in the names of stored work. It is coarse, so that it cannot miss anything.

All of `vxqa` counts, and all of this package and of the modules beside the notebooks, but for what only judges, draws
or reports. Comments, docstrings and layout do not count.
"""

import ast
from functools import cache, lru_cache
from pathlib import Path

import vxqa
from docvxqa.core.errors import StudyError
from docvxqa.core.folders import PACKAGE
from docvxqa.store.contents import remembered
from docvxqa.store.files import fingerprint

LIBRARY = Path(vxqa.__file__).parent
IN_NO_STAGE = {"commands", "explaining", "teaching", "template", "cli.py", "run_audit.py", ".ipynb_checkpoints"}
AFTER_MEASURING = {"analysis", "show", "report", "audit", "paper_claims.py", "training_figures.py"}
DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


@lru_cache(maxsize=1024)
def bare(source: str | bytes) -> str:
    """The code without comments and layout, and without docstrings unless it reads them."""
    tree = ast.parse(source)
    if "__doc__" not in str(source):
        for node in ast.walk(tree):
            if isinstance(node, DOCUMENTED) and ast.get_docstring(node) is not None:
                node.body = node.body[1:] or [ast.Pass()]
    return ast.unparse(tree)


def file_code_hash(path: Path) -> str:
    try:
        return remembered([path], "code", lambda: fingerprint(bare(path.read_bytes())))
    except SyntaxError as error:
        raise StudyError(f"{path}, line {error.lineno}: {error.msg}. Mend it.") from error


def code_hashes(*folders: Path, measuring: bool) -> dict[str, str]:
    """By names that do not say where the folders lie."""
    left_out = IN_NO_STAGE | AFTER_MEASURING if measuring else IN_NO_STAGE
    names = {path.relative_to(folder.parent): path for folder in folders for path in sorted(folder.rglob("*.py"))}
    return {name.as_posix(): file_code_hash(path) for name, path in names.items() if not left_out & set(name.parts)}


@cache
def as_loaded(*folders: Path) -> dict[str, str]:
    """Names come from files, and results from the modules in memory. So a process goes on with the first names."""
    return code_hashes(*folders, measuring=True)


def package_hash() -> str:
    return fingerprint(as_loaded(LIBRARY, PACKAGE))


def folder_hash(folder: Path) -> str:
    return fingerprint(code_hashes(folder, measuring=True))


def refuse_edited_code(*folders: Path) -> None:
    """A module may be loaded only after its edit. Its results must not be stored under the name from before."""
    folders = folders or (LIBRARY, PACKAGE)
    for name, _ in sorted(as_loaded(*folders).items() ^ code_hashes(*folders, measuring=True).items()):
        raise StudyError(
            f"{name} was changed while the study was running. Run the same command again, or restart the notebook's "
            "kernel: finished work is kept."
        )
