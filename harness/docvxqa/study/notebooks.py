"""A stage's notebooks: reading them, and telling whether they hold code of the user's.

nbformat takes most of a second to import, which a run with nothing to do should not wait for.
"""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from docvxqa.core.folders import template_root
from docvxqa.core.markup import escaped

IMPORTED = re.compile(r"^\s*(?:from|import) +(\w+)", re.MULTILINE)


def notebook_path(name: str) -> Path:
    return Path("notebooks", f"{name}.ipynb")


def read_notebook(path: Path) -> Any:
    """Without the check against the schema, which takes longer than many a notebook's cells."""
    import nbformat

    return nbformat.v4.reads(path.read_text(encoding="utf-8"))


def with_answers(executed: Any, answers: Sequence[Sequence[str]]) -> str:
    """An executed notebook's text. It repeats its questions and their answers under its title."""
    import nbformat

    title, _, rest = executed.cells[0].source.partition("\n")
    told = [f"> *{escaped(question)}* **{escaped(answer)}**" for question, answer in answers]
    executed.cells[0].source = "\n\n".join([title, *told, rest.strip()])
    return nbformat.v4.writes(executed)


def sources_in(path: Path, kinds: Iterable[str] = ("code", "markdown")) -> list[str]:
    """Of a notebook's cells, or of a module as one. A missing file has none."""
    if not path.exists():
        return []
    if path.suffix != ".ipynb":
        return [path.read_text(encoding="utf-8")]
    return ["".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] in kinds]


def user_code_in(root: Path, notebooks: Iterable[str], modules: Iterable[str]) -> list[str]:
    """These notebooks and the modules beside them where they are not the package's, and what else they import."""
    paths = [*map(notebook_path, notebooks), *(Path(name) for name in modules if name.startswith("notebooks/"))]
    code = {path: sources_in(root / path, ["code"]) for path in paths}
    edited = [path.as_posix() for path in paths if code[path] != sources_in(template_root() / path, ["code"])]
    imported = {name for sources in code.values() for source in sources for name in IMPORTED.findall(source)}
    return edited + [name for name in modules if Path(Path(name).parts[0]).stem in imported]
