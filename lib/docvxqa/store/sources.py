"""The one rule that keeps stored work fresh.

Stored work is named after its inputs, the code that did it, and all that this code imports, however indirectly, from
this package, from the study's folder or from beside its notebooks.
"""

import ast
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from docvxqa.core.errors import StudyError
from docvxqa.core.folders import PACKAGE, beside_notebooks
from docvxqa.store.files import file_hash, fingerprint


def module_files(name: str, folder: Path) -> list[Path]:
    """What importing `name` from this folder runs: each package's `__init__`, and the module."""
    parts = name.split(".")
    stems = [folder.joinpath(*parts[: depth + 1]) for depth in range(len(parts))]
    return [path for stem in stems for path in (stem / "__init__.py", stem.with_suffix(".py")) if path.is_file()]


@lru_cache(maxsize=1024)
def parsed(source: str | bytes) -> tuple[str, list[tuple[int, str]]]:
    """The code without comments and layout, and its imports: how many folders up each starts, and its name."""
    tree, imports = ast.parse(source), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):  # a name may be a module too
            imports += [(node.level, ".".join(filter(None, [node.module, alias.name]))) for alias in node.names]
    return ast.unparse(tree), imports


def imported(source: str | bytes, path: Path, root: Path | None) -> Iterator[Path]:
    for level, name in parsed(source)[1]:
        own = name.split(".")[0] == PACKAGE.name
        of_study = [root, *beside_notebooks(root)] if root else []
        folders = [path.parents[level - 1]] if level else [PACKAGE.parent] if own else of_study
        files = [file for folder in folders for file in module_files(name, folder)]
        # The package's own `__init__` only offers `explain`. Following it from every module would reach them all.
        yield from files[1:] if own and not level and len(files) > 1 else files


def source_hash(code: Iterable[str], root: Path | None = None) -> str:
    """Of pieces of code, such as a notebook's cells or `import docvxqa.method`, with all that they import."""
    pieces = list(code)
    paths = list({path for piece in pieces for path in imported(piece, (root or PACKAGE) / "cell", root)})
    for path in paths:
        try:
            paths += set(imported(path.read_bytes(), path, root)) - set(paths)
        except SyntaxError as error:
            raise StudyError(f"{path}, line {error.lineno}: {error.msg}. Mend it.") from error
    templates = [file_hash(other) for path in paths for other in path.parent.glob(f"{path.stem}.[!p]*")]  # as page.html
    modules = [(path.name, parsed(path.read_bytes())[0]) for path in paths]
    return fingerprint([parsed(piece)[0] for piece in pieces], sorted(modules), sorted(templates))


def imports_of(*names: str) -> list[str]:
    """Code that imports these modules. Of a setting's `module:name` it takes the module, and skips a built-in name."""
    return [f"import {name.split(':')[0]}" for name in names if ":" in name or name.startswith(f"{PACKAGE.name}.")]
