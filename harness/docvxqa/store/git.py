"""Runs git on somebody else's repository."""

import os
import shutil
import subprocess
from pathlib import Path

from docvxqa.core.errors import StudyError


def git(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    """It neither asks for a password nor waits on a line that has gone silent."""
    if not shutil.which("git"):
        raise StudyError("Fetching from a git URL needs git, which is not on PATH. Install it, or give a local folder.")
    environment = {
        "GIT_HTTP_LOW_SPEED_LIMIT": "1",
        "GIT_HTTP_LOW_SPEED_TIME": "60",
        **os.environ,
        "GIT_TERMINAL_PROMPT": "0",
    }
    return subprocess.run(["git", *arguments], capture_output=True, text=True, env=environment)
