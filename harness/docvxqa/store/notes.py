"""The notes of a run's file, which can be read without torch and without its tensors."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open


def read_notes(path: Path) -> dict[str, Any]:
    """Empty for a file that is missing, or is none of ours. `load_tensors` checks the rest."""
    try:
        with safe_open(path, "np") as file:
            return json.loads((file.metadata() or {})["docvxqa"].split(" ", 1)[1])
    except (SafetensorError, OSError, LookupError, ValueError):
        return {}
