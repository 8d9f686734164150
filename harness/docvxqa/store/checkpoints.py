"""PyTorch checkpoints, such as the authors': one flat state dict, read without running any code that it names."""

import pickle
from collections.abc import Callable
from pathlib import Path

import torch
from docvxqa.core.errors import StudyError, first_line, some_of
from docvxqa.store.tensors import Tensors
from torch import nn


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


def load_strictly(module: nn.Module, stored: Tensors, path: Path, name_of: Callable[[str], str] = str) -> None:
    """`name_of` gives the file's name for each of the module's tensors. Every fault is told by that name."""
    own = module.state_dict()
    names = {key: name_of(key) for key in own}
    faults = {
        "lacks": set(names.values()) - set(stored),
        "has unknown tensors": set(stored) - set(names.values()),
        "has other shapes for": {n for key, n in names.items() if n in stored and stored[n].shape != own[key].shape},
    }
    for fault, keys in faults.items():
        if keys:
            raise StudyError(f"{path} {fault} {some_of(keys)}. Check that it was made for this model and head.")
    module.load_state_dict({key: stored[name] for key, name in names.items()})
