"""Where the package and the study lie."""

import importlib
import sys
from pathlib import Path
from typing import Any

from docvxqa.core.errors import StudyError

PACKAGE = Path(__file__).parents[1]
WEIGHTS = PACKAGE / "weights"


def shipped_run(profile: str) -> Path:
    return WEIGHTS / "runs" / f"{profile}.safetensors"


def template_root() -> Path:
    """The study as it came with this package: inside a wheel, or around a checkout."""
    return PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]


def study_root() -> Path | None:
    """The folder with `notebooks/` and `params/` that holds the working directory."""
    folders = [Path.cwd(), *Path.cwd().parents]
    return next((f for f in folders if (f / "params/paper_values.csv").is_file() and (f / "notebooks").is_dir()), None)


def find_root() -> Path:
    if (root := study_root()) is None:
        raise StudyError("This folder is not in a study. Go to one, or make one with `docvxqa init DIR`.")
    return root


def beside_notebooks(root: Path) -> list[Path]:
    """The folders whose modules the notebooks import."""
    return [root / "notebooks", *sorted(root.glob("notebooks/[0-9]*/"))]


def find_modules_beside_notebooks() -> None:
    """Wherever a notebook was started. A study's own modules come before those that came with the package."""
    for root in filter(None, (study_root(), template_root())):
        sys.path += [str(folder) for folder in beside_notebooks(root) if str(folder) not in sys.path]


def tool(name: str) -> Any:
    """A module of tools/, which comes with the package and is never copied into a study."""
    if str(template_root()) not in sys.path:
        sys.path.insert(0, str(template_root()))
    return importlib.import_module(f"tools.{name}")
