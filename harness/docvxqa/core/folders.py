"""Where the package and the study lie."""

import shlex
import sys
from pathlib import Path

from docvxqa.core.errors import StudyError

PACKAGE = Path(__file__).parents[1]
WEIGHTS = PACKAGE / "weights"
VERSION = "params/version.txt"


def shipped_run(profile: str) -> Path:
    return WEIGHTS / "runs" / f"{profile}.safetensors"


def template_root() -> Path:
    """The study as it came with this package: inside a wheel, or around a checkout."""
    return PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]


def study_root() -> Path | None:
    """The folder with `notebooks/` and `params/` that holds the working directory."""
    folders = [Path.cwd(), *Path.cwd().parents]
    return next((f for f in folders if (f / "params/paper_values.csv").is_file() and (f / "notebooks").is_dir()), None)


def version_of(root: Path) -> str:
    """Of the package whose notebooks a folder holds."""
    return (root / VERSION).read_text(encoding="utf-8").strip() if (root / VERSION).exists() else "0.1.0"


def find_root() -> Path:
    if (root := study_root()) is None:
        raise StudyError("This folder is not in a study. Go to one, or make one with `docvxqa init DIR`.")
    if (made_by := version_of(root)) != (installed := version_of(template_root())):
        raise StudyError(
            f"This folder was made by docvxqa {made_by}, and {installed} is installed. "
            f"Run: docvxqa init --update {shlex.quote(str(root))}"
        )
    return root


def beside_notebooks(root: Path) -> list[Path]:
    """The folders whose modules the notebooks import."""
    return [root / "notebooks", *sorted(root.glob("notebooks/[0-9]*/"))]


def find_modules_beside_notebooks() -> None:
    """As Jupyter does by starting in a notebook's folder, which papermill does not."""
    folders = beside_notebooks(study_root() or template_root())  # a lone copy of the lesson takes the package's
    sys.path += [str(folder) for folder in folders if str(folder) not in sys.path]


def is_checkout(root: Path) -> bool:
    """Only the project's own checkout may replace the weights that ship with the package."""
    return root.resolve() == template_root().resolve()
