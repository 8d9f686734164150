"""Runs git on somebody else's repository."""

import os
import subprocess
from pathlib import Path


def git(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    """It neither asks for a password nor waits on a line that has gone silent."""
    environment = {
        "GIT_HTTP_LOW_SPEED_LIMIT": "1",
        "GIT_HTTP_LOW_SPEED_TIME": "60",
        **os.environ,
        "GIT_TERMINAL_PROMPT": "0",
    }
    return subprocess.run(["git", *arguments], capture_output=True, text=True, env=environment)
