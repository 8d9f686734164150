"""A stage's manifest: written last, it both marks the stage as finished and says how its numbers came about."""

import importlib.metadata
import os
import platform
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from docvxqa.core.folders import PACKAGE
from docvxqa.store.files import FORMAT_VERSION, file_hash, fingerprint, write_json
from docvxqa.study.labels import describe_setup, is_paper_setup, variant_of
from docvxqa.study.plan import MANIFEST, Plan
from docvxqa.study.stages import Stage
from docvxqa.study.work_log import WorkLog

CODE = ("lib", "harness", "notebooks", "params")
LIBRARIES = ("docvxqa", "torch", "transformers", "colpali-engine", "accelerate", "numpy", "scipy", "pandas", "pillow")


def commit() -> str | None:
    """None for a package that is not run from its own checkout."""
    checkout = PACKAGE.parents[1]
    if not ((checkout / ".git").exists() and shutil.which("git")):
        return None

    def git(*arguments: str) -> str:
        return subprocess.run(["git", "-C", checkout, *arguments], capture_output=True, text=True).stdout.strip()

    return git("rev-parse", "HEAD") + ("+changes" if git("status", "--porcelain", *CODE) else "")


def machine() -> dict[str, Any]:
    import torch  # which the launcher does without

    gpu = torch.cuda.is_available()
    return {
        "device": torch.cuda.get_device_name() if gpu else f"CPU ({platform.machine()}, {os.cpu_count()} cores)",
        "threads": torch.get_num_threads(),
        "processes": int(os.environ.get("WORLD_SIZE", 1)),
        "libraries": {"python": platform.python_version()} | {n: importlib.metadata.version(n) for n in LIBRARIES},
    }


def recorded_settings(plan: Plan) -> dict[str, Any]:
    """Where the data and a given run lay is no part of a result: both are known by their hashes."""
    settings = plan.settings.model_dump(exclude={"data": {"root"}})
    return settings | {"run": settings["run"] and Path(settings["run"]).name}


def provenance(plan: Plan, stage: Stage) -> dict[str, Any]:
    """Taken before the stage runs, so that a file edited meanwhile makes it stale."""
    ingredients = plan.ingredients(stage)
    return {
        "format_version": FORMAT_VERSION,
        "stage": stage.name,
        "key": fingerprint(ingredients),
        "setup": describe_setup(plan, stage=stage),
        "variant": variant_of(plan, stage),
        "papers_setup": is_paper_setup(plan),
        "settings": recorded_settings(plan),
        "code": {"commit": commit(), "hash": fingerprint(ingredients["code"])},
        "models": plan.models,
        "inputs": ingredients.pop("inputs"),
        "ingredients": ingredients,
    }


def write_manifest(folder: Path, about: dict[str, Any], log: WorkLog, seconds: float) -> None:
    results = {
        "seeds": sorted(log.seeds),
        "outputs": {name: file_hash(folder / name) for name in sorted(log.files)},
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "duration_seconds": round(seconds, 1),
    }
    write_json(folder / MANIFEST, about | log.facts | results)
