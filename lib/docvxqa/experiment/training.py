"""The loop around the training step: batches, processes, validation, and continuing after a stop."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from docvxqa.core.errors import StudyError
from docvxqa.core.example import Example
from docvxqa.core.reader import Batch
from docvxqa.core.settings import TrainSettings
from docvxqa.experiment.history import TERMS, read_log
from docvxqa.experiment.prefetching import prefetched
from docvxqa.experiment.runs import Run
from docvxqa.method.losses import PriorMaps
from docvxqa.method.step import soft_mask, training_losses
from docvxqa.recipes.selecting import gradient_clearing_of, objective_of
from docvxqa.store.processes import average_across_processes, chunks, from_first_process, my_share, process, progress
from docvxqa.store.tensors import Tensors, load_if_sound, save_tensors

PriorOf = Callable[[Example], PriorMaps]
WATCHED = 2  # validation questions whose masks are kept at every check


def step_count(settings: TrainSettings, examples: int) -> int:
    return min(settings.steps or 2**62, settings.epochs * max(1, examples // settings.batch_size))


def batch_at(step: int, examples: Sequence[Example], size: int, seed: int) -> list[Example]:
    """A function of the step alone, so that a restart or another process draws the same batch."""
    epoch, index = divmod(step, max(1, len(examples) // size))
    order = np.random.default_rng([seed, epoch]).permutation(len(examples))
    return [examples[i] for i in order[index * size : (index + 1) * size]]


def pass_size(run: Run, settings: TrainSettings) -> int:
    """Pages per forward pass. Losses that couple pages must see the same pages however many processes there are."""
    processes = 1 if run.recipe.couples_batch else process().num_processes
    return settings.pass_size or math.ceil(settings.batch_size / processes)


def mean_losses(
    run: Run, examples: Sequence[Example], prior_of: PriorOf, size: int, ready: Iterable[Batch] | None = None
) -> dict[str, float]:
    """Where gradients are on, this process's share of theirs is added up too. `ready` is that share, prepared."""
    means, statistics = torch.zeros(len(TERMS), device=run.reader.device), None
    for batch in ready or map(run.reader.prepare, my_share(chunks(examples, size))):
        terms = training_losses(
            run.reader, run.head, batch, list(map(prior_of, batch.examples)), objective_of(run.recipe)
        )
        weight = process().num_processes * len(batch.examples) / len(examples)
        if torch.is_grad_enabled():
            (weight * terms["total"]).backward()
        means += weight * torch.stack([terms[name].detach() for name in TERMS])
        statistics = statistics or [buffer.clone() for buffer in run.head.buffers()]
    # Batch norm's running statistics follow the first pass alone, as under the released code's DataParallel.
    for buffer, first in zip(run.head.buffers(), statistics or run.head.buffers(), strict=True):
        buffer.copy_(from_first_process(first))
    average_across_processes([means])
    return dict(zip(TERMS, means.tolist(), strict=True))


def new_optimiser(run: Run, settings: TrainSettings) -> torch.optim.Optimizer:
    run.parts().requires_grad_(False)
    parts = run.parts(trainable=True).requires_grad_(True)
    head_lr = settings.head_lr if run.recipe.starts_warm or settings.cold_lr is None else settings.cold_lr
    rates = {"encoder": settings.reader_lr, "decoder": settings.reader_lr, "head": head_lr}
    groups = [{"params": list(part.parameters()), "lr": rates[name]} for name, part in parts.items()]
    return torch.optim.AdamW([group | {"clip_norm": settings.clip_norm} for group in groups], fused=True)


def rate_share(settings: TrainSettings, step: int, steps: int) -> float:
    """AdamW's first steps move every weight by the whole rate, which can undo a warm start. A ramp spares it."""
    rising = min(1, step / settings.ramp_steps)
    return rising * (1 - (step - 1) / steps) if settings.decay else rising


def clipped_step(optimiser: torch.optim.Optimizer) -> None:
    """A mask that just hides one answer has a gradient of a hundred times the usual length.

    Copies are clipped, so that a recipe which never clears its gradients goes on adding to the whole ones.
    """
    groups = [group for group in optimiser.param_groups if group["clip_norm"]]
    whole = {weight: weight.grad for group in groups for weight in group["params"]}
    for weight, gradient in whole.items():
        weight.grad = gradient.clone()
    for group in groups:
        torch.nn.utils.clip_grad_norm_(group["params"], group["clip_norm"])
    optimiser.step()
    for weight, gradient in whole.items():
        weight.grad = gradient


def take_step(
    run: Run,
    optimiser: torch.optim.Optimizer,
    examples: Sequence[Example],
    prior_of: PriorOf,
    size: int,
    ready: Iterable[Batch] | None = None,
) -> dict[str, float]:
    parts = run.parts(trainable=True).train()
    run.reader.encoder.train()  # even if frozen: the mask's gradient passes through, and checkpointing needs this mode
    losses = mean_losses(run, examples, prior_of, size, ready)
    if not math.isfinite(losses["total"]):
        raise StudyError("The training loss is no longer finite. Lower train.reader_lr or train.head_lr.")
    for weight in parts.parameters():
        if weight.grad is None:  # this process had no pass to make
            weight.grad = torch.zeros_like(weight)
    average_across_processes([weight.grad for weight in parts.parameters() if weight.grad is not None])
    clipped_step(optimiser)
    gradient_clearing_of(run.recipe)(optimiser)
    run.parts().eval()
    return losses


def save_progress(path: Path, run: Run, optimiser: torch.optim.Optimizer, best: Tensors, step: int) -> None:
    parts = run.parts(trainable=True)
    groups = {
        "now": parts.state_dict(),
        "best": best,
        "halfway": run.halfway,
        "snapshot": run.snapshots,
        "gradient": {name: weight.grad for name, weight in parts.named_parameters() if weight.grad is not None},
        **{str(index): state for index, state in optimiser.state_dict()["state"].items()},
    }
    tensors = {f"{group}/{name}": tensor for group, members in groups.items() for name, tensor in members.items()}
    save_tensors(path, tensors, step=step, log=run.losses.log(path.with_suffix(".losses")))


def restore_progress(path: Path, run: Run, optimiser: torch.optim.Optimizer) -> tuple[int, Tensors]:
    """The step to go on from, and the best weights so far."""
    stored = load_if_sound(path)
    if stored is None or (losses := read_log(path.with_suffix(".losses"), *stored[1]["log"])) is None:
        return 0, {}
    (tensors, notes), parts = stored, run.parts(trainable=True)
    groups: dict[str, Tensors] = defaultdict(dict)
    for key, tensor in tensors.items():
        group, name = key.split("/")
        groups[group][name] = tensor
    parts.load_state_dict(groups["now"])
    for name, gradient in groups["gradient"].items():
        parts.get_parameter(name).grad = gradient.to(run.reader.device)
    state = {int(group): members for group, members in groups.items() if group.isdigit()}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    run.losses = losses
    run.snapshots = groups["snapshot"]
    run.halfway = groups["halfway"]
    return notes["step"], groups["best"]


def train(
    run: Run,
    settings: TrainSettings,
    examples: Sequence[Example],
    validation: Sequence[Example],
    prior_of: PriorOf,
    progress_file: Path,
    loaders: int = 0,
) -> None:
    """Train in place, and end on the checked weights with the lowest validation loss."""
    optimiser, parts, size = new_optimiser(run, settings), run.parts(trainable=True), pass_size(run, settings)
    steps = step_count(settings, len(examples))
    checks = {math.ceil(steps * (check + 1) / settings.checks) for check in range(settings.checks)}
    rates = [group["lr"] for group in optimiser.param_groups]
    start, best = restore_progress(progress_file, run, optimiser)

    @lru_cache(maxsize=1)
    def drawn(step: int) -> list[Example]:
        return batch_at(step - 1, examples, settings.batch_size, run.seed)

    @torch.no_grad()
    def take_snapshot(step: int) -> None:
        batch = run.reader.prepare((validation or examples)[:WATCHED])
        run.snapshots[str(step)] = soft_mask(run.head, run.reader.look(batch)).cpu()

    def weights_now() -> Tensors:
        return {name: tensor.detach().to("cpu", copy=True) for name, tensor in parts.state_dict().items()}

    if start == 0:
        take_snapshot(0)
        run.halfway = weights_now()  # a run of one step has no later half time
    ahead = prefetched(
        run.reader, range(start + 1, steps + 1), lambda step: my_share(chunks(drawn(step), size)), loaders
    )
    for step, ready in enumerate(progress(ahead, progress_file.stem, initial=start, total=steps), start + 1):
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * rate_share(settings, step, steps)
        run.losses.add("train", step, **take_step(run, optimiser, drawn(step), prior_of, size, ready))
        if step == steps // 2:
            run.halfway = weights_now()
        if step in checks:
            take_snapshot(step)
        if step in checks and validation:
            with torch.no_grad():
                losses = mean_losses(run, validation, prior_of, size)
            if losses["total"] < run.losses.best_validation():
                best = weights_now()
            run.losses.add("validation", step, **losses)
        if step % settings.save_every == 0 and step < steps and process().is_main_process:
            save_progress(progress_file, run, optimiser, best, step)
    optimiser.zero_grad()
    if best:
        parts.load_state_dict(best)
