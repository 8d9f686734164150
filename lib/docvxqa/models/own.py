"""A user's own reader, which needs only four methods. docs/extending.md describes them."""

import inspect
from typing import Any

import torch
from docvxqa.core.errors import StudyError
from docvxqa.core.settings import ReaderSettings
from docvxqa.data.generated import generated_examples
from docvxqa.store.own_code import blaming, own_object
from torch import nn

REQUIRED = ("prepare", "answer", "look", "answer_loss")


def own_reader(settings: ReaderSettings) -> Any:
    """What else the study asks of a reader is filled in: it is frozen, and a generated page shows its sizes."""
    make = own_object(settings.kind)
    with blaming(f"The reader {settings.kind}"):
        reader = make(settings) if "settings" in inspect.signature(make).parameters else make()
    if missing := [name for name in REQUIRED if not hasattr(reader, name)]:
        raise StudyError(f"The reader {settings.kind} lacks {', '.join(missing)}. See docs/extending.md.")
    found: dict[str, Any] = {"encoder": nn.Module(), "decoder": nn.Module()}
    if not all(hasattr(reader, name) for name in ("slots", "feature_size", "device")):
        with blaming(f"The reader {settings.kind}, on a generated page,"), torch.no_grad():
            features = reader.look(reader.prepare(generated_examples("forms", "train", 1))).features
        found |= {"slots": features.shape[1], "feature_size": features.shape[2], "device": features.device}
    for name, value in found.items():
        if not hasattr(reader, name):
            setattr(reader, name, value)
    return reader
