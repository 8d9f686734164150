"""The code's part in the names of stored work. Comments, docstrings and layout do not count."""

import ast
import hashlib
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import vxqa
from docvxqa.core.errors import StudyError
from docvxqa.core.folders import PACKAGE
from docvxqa.store.files import fingerprint

DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
NOT_CODE = {"outputs", "before-update", "template", "__pycache__"}
ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}


def python_files(root: Path) -> Iterator[Path]:
    for folder, inner, names in os.walk(root):
        is_environment = ENVIRONMENT_MARKS & {*inner, *names}
        inner[:] = [name for name in sorted(inner) if not (is_environment or name in NOT_CODE or name[0] == ".")]
        yield from (Path(folder, name) for name in sorted(names) if name.endswith(".py"))


def package_files() -> dict[str, Path]:
    """By the names of their modules."""
    files = [(folder, path) for folder in (Path(vxqa.__file__).parent, PACKAGE) for path in python_files(folder)]
    parts = {path: path.relative_to(folder.parent).with_suffix("").parts for folder, path in files}
    return {".".join(names).removesuffix(".__init__"): path for path, names in parts.items()}


# Results come from the modules in memory, so their names must come from the files as they were on import.
FILES = package_files()
AS_IMPORTED = {module: path.read_bytes() for module, path in FILES.items()}


@cache
def parsed(source: bytes) -> tuple[str, set[str]]:
    """A hash of the bare code, and all that it imports."""
    tree, imported = ast.parse(source), set()
    for node in ast.walk(tree):
        if isinstance(node, DOCUMENTED) and ast.get_docstring(node) is not None:
            node.body = node.body[1:]
        elif isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported |= {str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)}
    return fingerprint(ast.unparse(tree)), imported


def imported_by(module: str) -> list[str]:
    """A module of the package, and every other that it imports, however indirectly."""
    found = [module]
    for name in found:
        found += sorted(parsed(AS_IMPORTED[name])[1] & AS_IMPORTED.keys() - set(found))
    return found


@cache
def code_hash(module: str) -> str:
    return fingerprint({name: parsed(AS_IMPORTED[name])[0] for name in imported_by(module)})


def refuse_edited_code() -> None:
    """A module may be imported only after its edit. Its results must not be stored under the name from before."""
    for module, path in FILES.items():
        if path.read_bytes() != AS_IMPORTED[module]:
            raise StudyError(
                f"{path} was changed while the study was running. Run the same command again, or restart the "
                "notebook's kernel: finished work is kept."
            )


def short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def study_code(root: Path, out: Path) -> dict[str, str]:
    """A hash of each Python file under the study's folder, but for the package's own and those among the results."""
    packaged = {path.resolve() for path in FILES.values()}
    paths = [path for path in python_files(root) if path.resolve() not in packaged]
    paths = [path for path in paths if root / out == root or not path.is_relative_to(root / out)]
    return {path.relative_to(root).as_posix(): short_hash(path.read_bytes()) for path in paths}


def package_code() -> dict[str, str]:
    return {module.replace(".", "/") + ".py": short_hash(source) for module, source in AS_IMPORTED.items()}
