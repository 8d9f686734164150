"""Priors, checkpoints and cached passes: safetensors files with a version, a checksum and notes."""

import hashlib
import json
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
import xxhash
from docvxqa.core.errors import StudyError, first_line
from docvxqa.store.files import FORMAT_VERSION, atomic, check_version
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

Tensors = dict[str, torch.Tensor]


class DamagedFile(StudyError):
    """The file is not as it was written."""


def checksum(tensors: Mapping[str, torch.Tensor], notes: str = "") -> str:
    digest = hashlib.sha256(notes.encode())
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def quick_hash(tensors: Iterable[torch.Tensor]) -> str:
    """Of tensors as they are in memory. It is fast enough to be taken of a model's weights at every use."""
    digest = xxhash.xxh3_128()
    for tensor in tensors:
        digest.update(f"{tensor.shape} {tensor.dtype}".encode())
        digest.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def save_tensors(path: Path, tensors: Mapping[str, torch.Tensor], **notes: Any) -> None:
    stored = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    text = json.dumps({"format_version": FORMAT_VERSION, **notes}, sort_keys=True)
    with atomic(path) as scratch:
        # One metadata key, because safetensors orders several at random and equal content should hash equal.
        # Python writes the bytes, so that a full disk is an OSError and the file gets the usual permissions.
        scratch.write_bytes(save(stored, metadata={"docvxqa": f"{checksum(stored, text)} {text}"}))


def load_tensors(path: Path) -> tuple[Tensors, dict[str, Any]]:
    try:
        with safe_open(path, "pt") as file:
            expected, text = (file.metadata() or {})["docvxqa"].split(" ", 1)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except (SafetensorError, KeyError, ValueError) as error:
        raise DamagedFile(f"{path} is damaged or not from this study ({first_line(error)}). Make it again.") from error
    if checksum(tensors, text) != expected:
        raise DamagedFile(f"{path} is damaged (its checksum is wrong). Make it again.")
    notes = json.loads(text)
    check_version(notes.pop("format_version"), path)
    return tensors, notes


def load_if_sound(path: Path) -> tuple[Tensors, dict[str, Any]] | None:
    """For work that can be done again: None if the file is missing or damaged. Damage is named."""
    if not path.exists():
        return None
    try:
        return load_tensors(path)
    except DamagedFile:
        print(f"{path} is damaged; making it again.", file=sys.stderr)
        return None
