"""The training loop. It yields after each step, so that whoever runs it can validate, save or stop."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer
from vxqa.errors import StudyError
from vxqa.example import Example
from vxqa.losses import PriorMaps
from vxqa.reader import Batch, Reader
from vxqa.step import Objective, training_losses

TERMS = ("total", "answer", "unmasked_answer", "l1", "total_variation", "prior")
PriorOf = Callable[[Example], PriorMaps]


@dataclass(frozen=True)
class Schedule:
    steps: int
    head_lr: float = 3e-3
    reader_lr: float = 1e-4
    ramp_steps: int = 1  # the rates rise to their full size over these
    decay: bool = False  # and fall to zero by the last step
    clip_norm: float | None = None

    def share(self, step: int) -> float:
        """Of the full rates, at a step that counts from 1."""
        rising = min(1, step / self.ramp_steps)
        return rising * (1 - (step - 1) / self.steps) if self.decay else rising


class Step(NamedTuple):
    """The forward passes of one update. A batch that does not fit in memory takes several."""

    passes: Iterable[Batch]
    questions: float  # among which their losses are averaged


def steps_per_epoch(examples: int, size: int, short_batch: bool = False) -> int:
    """The examples that fill no batch are left out of that epoch, unless they may form a short one."""
    return math.ceil(examples / size) if short_batch else max(1, examples // size)


def batch_at(step: int, examples: Sequence[Example], size: int, seed: int, short_batch: bool = False) -> list[Example]:
    """A function of the step alone, from 0, so that a restart or another process draws the same batch."""
    epoch, index = divmod(step, steps_per_epoch(len(examples), size, short_batch))
    order = np.random.default_rng([seed, epoch]).permutation(len(examples))
    return [examples[i] for i in order[index * size : (index + 1) * size]]


def freeze(reader: Reader, encoder: bool = False, decoder: bool = True) -> None:
    """The paper freezes the decoder. Gradients still pass through a frozen part, but its weights get none."""
    reader.encoder.requires_grad_(not encoder)
    reader.decoder.requires_grad_(not decoder)


def make_optimiser(reader: Reader, head: nn.Module, schedule: Schedule) -> Optimizer:
    """For the head, and for the parts of the reader that are not frozen."""
    parts = [(reader.encoder, schedule.reader_lr), (reader.decoder, schedule.reader_lr), (head, schedule.head_lr)]
    groups = [{"params": [w for w in part.parameters() if w.requires_grad], "lr": rate} for part, rate in parts]
    return AdamW([group | {"full_lr": group["lr"]} for group in groups if group["params"]], fused=True)


def mean_losses(reader: Reader, head: nn.Module, step: Step, prior_of: PriorOf, objective: Objective) -> Tensor:
    """One number for each of `TERMS`. Where gradients are on, theirs are added up too."""
    means, statistics = torch.zeros(len(TERMS), device=reader.device), None
    for batch in step.passes:
        terms = training_losses(reader, head, batch, list(map(prior_of, batch.examples)), objective)
        share = len(batch.examples) / step.questions
        if torch.is_grad_enabled():
            (share * terms["total"]).backward()
        means += share * torch.stack([terms[name].detach() for name in TERMS])
        statistics = statistics or [buffer.clone() for buffer in head.buffers()]
    # Batch norm's running statistics follow the first pass alone, as under the released code's DataParallel.
    for buffer, first in zip(head.buffers(), statistics or head.buffers(), strict=True):
        buffer.copy_(first)
    return means


def clipped_step(optimiser: Optimizer, clip_norm: float | None) -> None:
    """A mask that just hides one answer has a gradient of a hundred times the usual length.

    Copies are clipped, so that a recipe which never clears its gradients goes on adding to the whole ones.
    """
    groups = optimiser.param_groups if clip_norm else []
    whole = {weight: weight.grad for group in groups for weight in group["params"]}
    for weight, gradient in whole.items():
        weight.grad = gradient.clone()
    for group in groups:
        nn.utils.clip_grad_norm_(group["params"], clip_norm or math.inf)
    optimiser.step()
    for weight, gradient in whole.items():
        weight.grad = gradient


def train(
    reader: Reader,
    head: nn.Module,
    optimiser: Optimizer,
    steps: Iterable[Step],
    prior_of: PriorOf,
    objective: Objective,
    schedule: Schedule,
    start: int = 0,  # the steps that were taken before
    clear_gradients: Callable[[Optimizer], None] = Optimizer.zero_grad,
    average: Callable[[list[Tensor]], None] = lambda tensors: None,  # in place, over several processes
) -> Iterator[dict[str, float]]:
    """Train in place, and yield each step's losses."""
    modules = nn.ModuleList([reader.encoder, reader.decoder, head])
    weights = [weight for group in optimiser.param_groups for weight in group["params"]]
    for number, step in enumerate(steps, start + 1):
        for group in optimiser.param_groups:
            group["lr"] = group["full_lr"] * schedule.share(number)
        modules.train()  # even a frozen encoder, whose gradient checkpointing needs this mode
        reader.decoder.train(any(weight.requires_grad for weight in reader.decoder.parameters()))
        losses = mean_losses(reader, head, step, prior_of, objective)
        for weight in weights:
            if weight.grad is None:  # this process had no pass to make
                weight.grad = torch.zeros_like(weight)
        average([losses, *(weight.grad for weight in weights)])
        if not losses.isfinite().all():
            raise StudyError("The training loss is no longer finite. Lower train.reader_lr or train.head_lr.")
        clipped_step(optimiser, schedule.clip_norm)
        clear_gradients(optimiser)
        modules.eval()
        yield dict(zip(TERMS, losses.tolist(), strict=True))
