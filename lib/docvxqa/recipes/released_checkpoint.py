"""The authors' checkpoint: one flat state dict, read without running any code that it names."""

import pickle
from pathlib import Path

import torch
from docvxqa.core.errors import StudyError, first_line
from docvxqa.store.tensors import Tensors


def read_checkpoint(path: Path) -> Tensors:
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise StudyError(f"{path} holds more than tensors, so it is not loaded. Give a plain state dict.") from error
    except (RuntimeError, OSError, EOFError, KeyError, IndexError, ValueError) as error:
        raise StudyError(
            f"{path} is not a whole PyTorch checkpoint ({first_line(error)}). Get a fresh copy."
        ) from error
    if not isinstance(state, dict) or not all(isinstance(value, torch.Tensor) for value in state.values()):
        raise StudyError(f"{path} is not a flat state dict. Save the model's `state_dict()` alone.")
    return {str(key).removeprefix("module."): value for key, value in state.items()}


def authors_key(key: str) -> str:
    """The checkpoint's name for one of our `encoder.`, `decoder.` or `head.` tensors."""
    if key.startswith("head."):
        return "mask_head_deocder." + key.removeprefix("head.")  # their spelling
    return "pix2struct_model." + key
