"""The one rule that keeps stored work fresh.

Stored work is named after its inputs, the code that did it, and all that this code imports, however indirectly, from
this package, from the study's folder or from beside its notebooks. Comments, docstrings and layout do not count.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from docvxqa.core.errors import StudyError
from docvxqa.core.folders import PACKAGE, beside_notebooks
from docvxqa.store.files import file_hash, fingerprint

Source = str | bytes
# The package's layers that judge and show rows, or hand work to others. No measurement passes through them.
AFTER_MEASURING = ("analysis", "show", "study", "explaining")
DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def module_files(name: str, folder: Path) -> list[Path]:
    """What importing `name` from this folder runs: each package's `__init__`, and the module."""
    parts = name.split(".")
    stems = [folder.joinpath(*parts[: depth + 1]) for depth in range(len(parts))]
    return [path for stem in stems for path in (stem / "__init__.py", stem.with_suffix(".py")) if path.is_file()]


@lru_cache(maxsize=1024)
def bare(source: Source) -> str:
    """The code without comments and layout, and without docstrings unless it reads them."""
    tree = ast.parse(source)
    if not any(isinstance(node, ast.Attribute) and node.attr == "__doc__" for node in ast.walk(tree)):
        for node in ast.walk(tree):
            if isinstance(node, DOCUMENTED) and ast.get_docstring(node) is not None:
                node.body = node.body[1:] or [ast.Pass()]
    return ast.unparse(tree)


def bare_file(path: Path) -> str:
    try:
        return bare(path.read_bytes())
    except SyntaxError as error:
        raise StudyError(f"{path}, line {error.lineno}: {error.msg}. Mend it.") from error


@lru_cache(maxsize=1024)
def imports_in(code: str) -> list[tuple[int, str]]:
    """How many folders up each import starts, and its name."""
    found = []
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            found += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):  # a name may be a module too
            found += [(node.level, ".".join(filter(None, [node.module, alias.name]))) for alias in node.names]
    return found


def imported(code: str, path: Path, root: Path | None) -> Iterator[Path]:
    of_study = [root, *beside_notebooks(root)] if root else []
    for level, name in imports_in(code):
        ours = name.split(".")[0] == PACKAGE.name
        folders = [path.parents[level - 1]] if level else [PACKAGE.parent] if ours else of_study
        files = [file for folder in folders for file in module_files(name, folder)]
        # The package's own `__init__` only offers `explain`. Following it from every module would reach them all.
        yield from files[1:] if ours and not level and len(files) > 1 else files


def files_behind(code: Iterable[str], root: Path | None, without: tuple[str, ...] = ()) -> list[Path]:
    """All that these pieces of code import. The package's layers that `without` names are not entered."""

    def counts(path: Path) -> bool:
        return not any(path.is_relative_to(PACKAGE / layer) for layer in without)

    start = (root or PACKAGE) / "cell"
    paths = list({path for piece in code for path in imported(piece, start, root) if counts(path)})
    for path in paths:
        paths += set(filter(counts, imported(bare_file(path), path, root))) - set(paths)
    return sorted(paths)


def hashes_of(paths: Iterable[Path], root: Path | None) -> dict[str, str]:
    """By names that do not say where the package or the study lies."""
    hashes = {}
    for path in paths:
        folder = PACKAGE.parent if path.is_relative_to(PACKAGE) or not root else root
        hashes[path.relative_to(folder).as_posix()] = fingerprint(bare_file(path))
        for template in path.parent.glob(f"{path.stem}.*"):
            if template.suffix in (".html", ".css", ".js"):  # as page.html, beside page.py
                hashes[template.relative_to(folder).as_posix()] = file_hash(template)[:16]
    return hashes


def source_hash(code: Iterable[str], root: Path | None = None, without: tuple[str, ...] = ()) -> str:
    """Of pieces of code, such as a notebook's cells or `import docvxqa.method`, with all that they import."""
    pieces = [bare(piece) for piece in code]
    return fingerprint(pieces, hashes_of(files_behind(pieces, root, without), root))


def needed_by(name: str, code: str) -> str:
    """A module without the plain functions that neither `name` nor any other statement leads to."""
    statements = ast.parse(code).body
    optional = {node.name: node for node in statements if isinstance(node, ast.FunctionDef) and not node.decorator_list}
    if re.search(r"\b(globals|vars|eval|modules)\b", code):  # it may reach a function without naming it
        return code
    kept = [node for node in statements if node not in optional.values() or node is optional.get(name)]
    for node in kept:
        words = set(re.findall(r"\w+", ast.unparse(node)))
        kept += [function for other, function in optional.items() if other in words and function not in kept]
    return "\n".join(ast.unparse(node) for node in statements if node in kept)


def imports_of(*names: str) -> list[str]:
    """Code that imports these modules. Of a setting's `module:name` it takes the module, and skips a built-in name."""
    return [f"import {name.split(':')[0]}" for name in names if ":" in name or name.startswith(f"{PACKAGE.name}.")]
