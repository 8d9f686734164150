"""Fetches CORD-r from its publishers' repository, or from a mirror of it."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from docvxqa.core.errors import StudyError, first_line
from docvxqa.store.files import fingerprint, locked
from docvxqa.store.git import git

REPOSITORY = "https://github.com/chongzhangFDU/Token-Path-Prediction-Datasets"
COMMIT = "51a8b6b17bc55bbff1b06f06e868fea55232ea00"
INSIDE = "CORD-r/jsons"
CONTENT = "047430aa526e0991"  # as `content_of` gives it for that commit's 1,000 files
DEFAULT_ROOT = Path("data")  # in the study's folder
LICENCE = (
    "CORD-r is by Zhang et al. (EMNLP 2023), who made it from CORD (Park et al. 2019). Its licence is CC BY 4.0, "
    "https://creativecommons.org/licenses/by/4.0/, with CORD's own terms. Credit both if you use it."
)


def content_of(jsons: Path) -> str:
    """Of what the files say, since git may change their line ends."""
    try:
        return fingerprint({path.name: fingerprint(json.loads(path.read_bytes())) for path in jsons.glob("*.json")})
    except ValueError:
        return ""


def check_out(source: str, checkout: Path) -> None:
    """A mirror may have a history of its own. Its newest commit is then taken, and the content decides."""
    git("init", "--quiet", checkout)
    for commit in (COMMIT, "HEAD"):
        fetched = git("--git-dir", checkout / ".git", "fetch", "--quiet", "--depth=1", "--", source, commit)
        if not fetched.returncode:
            git("-C", checkout, "checkout", "--quiet", "FETCH_HEAD", "--", INSIDE)
            return
    raise StudyError(
        f"CORD-r cannot be fetched from {source} ({first_line(OSError(fetched.stderr))}). Check the network, "
        "name a copy of that repository in data.mirror, or give DATA=<folder> that holds cord/jsons/."
    )


def fetch_cord(folder: Path, mirror: str | None = None) -> None:
    """Into `folder`/jsons, which appears whole or not at all. One that is there is left as it is."""
    if (folder / "jsons").is_dir():
        return
    folder.mkdir(parents=True, exist_ok=True)
    source = mirror or REPOSITORY
    with locked(folder / ".lock"), TemporaryDirectory(prefix=".", dir=folder) as scratch:
        if (folder / "jsons").is_dir():  # another process was first
            return
        print(f"Fetching CORD-r from {source} into {folder}.\n{LICENCE}", flush=True)
        check_out(source, Path(scratch))
        if content_of(Path(scratch, INSIDE)) != CONTENT:
            raise StudyError(f"{source} does not hold {INSIDE} as it is at commit {COMMIT[:7]}. Use another copy.")
        Path(scratch, INSIDE).rename(folder / "jsons")
