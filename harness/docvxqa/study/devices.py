"""What would make a run use other hardware than its user expects."""

import os
import shutil

from docvxqa.core.errors import StudyError
from docvxqa.core.settings import Settings
from docvxqa.models.finding import is_small

REBUILD = "rm -r .venv && make setup CONDA="  # pip's torch for Linux has CUDA, whichever machine installs it


def was_given_gpus() -> bool:
    """By a scheduler, or by hand. An empty CUDA_VISIBLE_DEVICES asks for the CPU."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return os.environ["CUDA_VISIBLE_DEVICES"] not in ("", "-1", "NoDevFiles")
    return os.environ.get("SLURM_GPUS_ON_NODE", "0") != "0"


def why_no_gpu() -> str:
    import torch

    if not torch.version.cuda:
        return f"this torch was built without CUDA. Build the environment again with pip: {REBUILD}"
    if not shutil.which("nvidia-smi"):
        return "this machine has no NVIDIA driver. Run on one that has"
    return f"torch is built for CUDA {torch.version.cuda}, and cannot use the driver. See docs/full-scale.md"


def device_notes(settings: Settings) -> list[str]:
    processes = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    wants_gpu = settings.reader.traits.is_papers and not is_small(settings.reader)
    if not (wants_gpu or processes > 1 or was_given_gpus() or shutil.which("nvidia-smi")):
        return []
    import torch  # slow to import

    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if not gpus and was_given_gpus():
        raise StudyError(
            f"This job was given GPUs, but {why_no_gpu()}. For the CPU, set CUDA_VISIBLE_DEVICES to nothing."
        )
    if processes > gpus > 0:
        raise StudyError(
            f"There are {processes} processes for {gpus} GPUs, and each needs its own. Give PROCESSES={gpus}."
        )
    if gpus or not wants_gpu:
        return []
    return [f"This runs on the CPU, far more slowly, because {why_no_gpu()}."]
