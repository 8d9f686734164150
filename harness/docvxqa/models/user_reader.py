"""A user's own reader, which needs only four methods. docs/extending.md describes them."""

import inspect
from functools import cache
from typing import Any

import torch
from docvxqa.core.errors import StudyError
from docvxqa.core.settings import ReaderSettings
from docvxqa.data.generated import generated_examples
from docvxqa.store.code import file_code_hash
from docvxqa.store.files import fingerprint
from docvxqa.store.user_code import blaming, user_file, user_object
from torch import nn

REQUIRED = ("prepare", "answer", "look", "answer_loss")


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


@cache
def behaviour(settings: ReaderSettings) -> list[float]:
    """A few numbers that the reader computes on generated pages. They move with its weights, wherever those lie."""
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        reader = user_reader(settings)
        examples = [*generated_examples("forms", "train", 2), *generated_examples("invoices", "train", 1)]
        with blaming(f"The model {settings.kind}, on generated pages,"):
            batch = reader.prepare(examples)
            look = reader.look(batch)
            masked = reader.answer_loss(batch, look.answers, torch.rand(batch.real.shape).to(look.attention))
        parts = [look.features.double().cpu(), look.attention.double().cpu()]
        sums = [(values * torch.rand(values.shape) ** power).sum() for values in parts for power in (1, 8)]
    return [float(f"{float(number):.6g}") for number in (look.loss, masked, *sums, *(p.norm() for p in parts))]


@cache
def user_reader_name(settings: ReaderSettings) -> str:
    return fingerprint(file_code_hash(user_file(settings.kind)), behaviour(settings))
