"""A user's own reader, which needs only four methods. docs/extending.md describes them."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from docvxqa.core.errors import StudyError
from docvxqa.core.settings import ReaderSettings
from docvxqa.data.generated import generated_examples
from docvxqa.store.processes import chunks
from docvxqa.store.user_code import blaming, user_object
from torch import nn
from vxqa.example import Example

REQUIRED = ("prepare", "answer", "look", "answer_loss")
BATCH_SIZE = 5


def user_reader(settings: ReaderSettings) -> Any:
    """What else the study asks of a reader is filled in: it is frozen, and a generated page shows its sizes."""
    make = user_object(settings.kind)
    with blaming(f"The model {settings.kind}"):
        reader = make(settings) if "settings" in inspect.signature(make).parameters else make()
    if missing := [name for name in REQUIRED if not hasattr(reader, name)]:
        raise StudyError(f"The model {settings.kind} lacks {', '.join(missing)}. See docs/extending.md.")
    found: dict[str, Any] = {"encoder": nn.Module(), "decoder": nn.Module()}
    if not all(hasattr(reader, name) for name in ("slots", "feature_size", "device")):
        with blaming(f"The model {settings.kind}, on a generated page,"), torch.no_grad():
            features = reader.look(reader.prepare(generated_examples("forms", "train", 1))).features
        found |= {"slots": features.shape[1], "feature_size": features.shape[2], "device": features.device}
    for name, value in found.items():
        if not hasattr(reader, name):
            setattr(reader, name, value)
    return reader


def behaviour(settings: ReaderSettings, examples: Sequence[Example] = ()) -> list[float]:
    """Numbers that the reader computes on these pages, or on generated ones. They move with its weights and files."""
    generated = [*generated_examples("forms", "train", 2), *generated_examples("invoices", "train", 1)]
    numbers = []
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        reader = user_reader(settings)
        for part in chunks(examples or generated, BATCH_SIZE):
            with blaming(f"The model {settings.kind}, on question {part[0].key} and the next,"):
                batch = reader.prepare(part)
                look = reader.look(batch)
                masked = reader.answer_loss(batch, look.answers, torch.rand(batch.real.shape).to(look.attention))
            parts = [look.features.double().cpu(), look.attention.double().cpu()]
            sums = [(values * torch.rand(values.shape) ** power).sum() for values in parts for power in (1, 8)]
            numbers += [look.loss, masked, *sums, *(values.norm() for values in parts)]
    return [float(f"{float(number):.6g}") for number in numbers]
