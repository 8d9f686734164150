"""`docvxqa init`: copies the study into a folder, or brings such a folder up to this version."""

import posixpath
import re
import shlex
import sys
from collections.abc import Container
from itertools import count
from pathlib import Path

from docvxqa.core.errors import StudyError
from docvxqa.core.folders import VERSION, is_checkout, template_root
from docvxqa.store.files import atomic

COPIED = ("notebooks", "params", "samples", "docs")
LINK = re.compile(r"\[((?:[^\[\]]|\[[^\]]*\])*)\]\((?!https:)([^)#\s]+)[^)\s]*\)")
PICTURE = re.compile(r'<img src="([^"]+)"[^>]*>')
SET_ASIDE = "before-update"


def without_dead_links(name: str, text: str, shipped: Container[str]) -> str:
    """The references' notebooks and charts are too large for the package, so a link to one becomes plain text."""

    def exists(target: str) -> bool:
        return posixpath.normpath(posixpath.join(posixpath.dirname(name), target)) in shipped

    text = PICTURE.sub(lambda found: found[0] if exists(found[1]) else "", text)
    return LINK.sub(lambda found: found[0] if exists(found[2]) else found[1], text)


def shipped_files() -> dict[str, bytes]:
    """The version comes last, so that a folder that is half written does not pass for a current one."""
    paths = [path.relative_to(template_root()) for name in COPIED for path in (template_root() / name).rglob("*")]
    names = [path.as_posix() for path in paths if not any(part.startswith((".", "__pycache__")) for part in path.parts)]
    names = sorted([*names, "Makefile"], key=lambda name: (name == VERSION, name))
    python = shlex.quote(sys.executable).replace("$", "$$").replace("#", r"\#")
    environment = f"# The environment that docvxqa is installed in.\nPYTHON := {python}\nREADY :=\n"
    files = {name: (template_root() / name).read_bytes() for name in names if (template_root() / name).is_file()}
    for name in [*(name for name in files if name.endswith(".md")), "notebooks/00_index.ipynb"]:
        files[name] = without_dead_links(name, files[name].decode(), files).encode()
    return {"environment.mk": environment.encode()} | files


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        with atomic(folder / name) as scratch:
            scratch.write_bytes(content)


def make_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise StudyError(f"{folder} exists and is not an empty folder. Choose a new one, or add --update.")
    write_files(folder, shipped_files())


def update_folder(folder: Path) -> Path | None:
    """Returns where the replaced files went, if there were any. Every other file stays where it is."""
    if not (folder / "params/paper_values.csv").is_file():
        raise StudyError(f"{folder} is no study folder. Make one with `docvxqa init`, without --update.")
    if is_checkout(folder) or (folder / "harness/docvxqa").is_dir():
        raise StudyError(f"{folder} is a checkout of the project. Update it with git.")
    files = shipped_files()
    present = [name for name in files if (folder / name).is_file()]
    differing = [name for name in present if (folder / name).read_bytes() != files[name]]
    aside = next(folder / SET_ASIDE / str(n) for n in count(1) if not (folder / SET_ASIDE / str(n)).exists())
    write_files(aside, {name: (folder / name).read_bytes() for name in differing})
    write_files(folder, files)
    return aside if differing else None
