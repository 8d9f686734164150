"""A checkout of the released code. It is only ever read: nothing in it is imported or run."""

import re
import shutil
from pathlib import Path

from docvxqa.core.errors import StudyError, first_line
from docvxqa.store.files import file_hash
from docvxqa.store.git import git

RECORD = "params/upstream_record.json"
AUDITED = (
    "arg_utils.py", "colpali_mask_generator.py", "data.py", "demo.ipynb", "evaluate.py", "metrics.py",
    "models/model.py", "train.py", "utils.py",
)  # fmt: skip


def is_checkout_folder(given: str) -> bool:
    """A bare git folder holds no files to read, so it is cloned like a URL."""
    return Path(given).is_dir() and not (Path(given, "HEAD").is_file() and Path(given, "objects").is_dir())


def fetch(given: str, target: Path) -> None:
    """Clone a URL afresh into `target`. A folder is read where it is."""
    if is_checkout_folder(given):
        return
    if not Path(given).is_dir() and not re.match(r"(https?|ssh|git|file)://|\w+@[\w.-]+:", given):
        raise StudyError(f"UPSTREAM={given} is neither a folder nor a git URL. Give a checkout of the released code.")
    shutil.rmtree(target, ignore_errors=True)
    cloned = git("clone", "--quiet", "--depth=1", "--", given, target)
    if cloned.returncode:
        raise StudyError(
            f"{given} cannot be cloned ({first_line(OSError(cloned.stderr))}). Clone it yourself, and give the folder."
        )


def commit_of(checkout: Path) -> str | None:
    found = git("-C", checkout, "rev-parse", "HEAD") if (checkout / ".git").exists() else None
    return found.stdout.strip() if found and not found.returncode else None


def source_hashes(checkout: Path) -> dict[str, str]:
    paths = {checkout / name for name in AUDITED} | set(python_files(checkout))
    return {path.relative_to(checkout).as_posix(): file_hash(path) for path in sorted(paths) if path.is_file()}


def python_files(checkout: Path) -> list[Path]:
    """The top two levels: deeper ones hold environments, not the released code."""
    return sorted([*checkout.glob("[!.]*.py"), *checkout.glob("[!.]*/[!.]*.py")])
