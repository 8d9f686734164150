"""What would make a run use other hardware than its user expects."""

import os
import shutil

import torch
from docvxqa.core.errors import StudyError
from docvxqa.core.settings import Settings
from docvxqa.models.finding import is_small


def device_notes(settings: Settings) -> list[str]:
    gpus, processes = torch.cuda.device_count() * torch.cuda.is_available(), int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if processes > gpus > 0:
        raise StudyError(
            f"There are {processes} processes for {gpus} GPUs, and each needs its own. Give PROCESSES={gpus}."
        )
    if gpus or not settings.reader.traits.is_papers or is_small(settings.reader):
        return []
    build = f"built for CUDA {torch.version.cuda}" if torch.version.cuda else "built without CUDA"
    cause = "cannot use this machine's GPU driver" if shutil.which("nvidia-smi") else "finds no GPU"
    return [f"This runs on the CPU, far more slowly: torch, {build}, {cause}. See docs/full-scale.md."]
