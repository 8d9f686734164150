"""Around the library's training loop: batches, processes, validation, and continuing after a stop."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import torch
import vxqa.train
from docvxqa.core.recipe import Recipe
from docvxqa.core.settings import TrainSettings
from docvxqa.experiment.history import read_log
from docvxqa.experiment.prefetching import prefetched
from docvxqa.experiment.runs import Run
from docvxqa.recipes import gradient_clearing_of, objective_of, wired
from docvxqa.store.processes import average_across_processes, chunks, from_first_process, my_share, process, progress
from docvxqa.store.tensors import Tensors, load_if_sound, save_tensors
from vxqa.example import Example
from vxqa.losses import L1_WEIGHT
from vxqa.reader import Reader
from vxqa.step import soft_mask
from vxqa.train import TERMS, PriorOf, Schedule, Step, batch_at, freeze, make_optimiser, mean_losses, steps_per_epoch

WATCHED = 2  # validation questions whose masks are kept at every check


def collapses(recipe: Recipe) -> bool:
    """Whether the size penalty outweighs even a prior of 1. Such a mask shrinks to the answer, and settles late."""
    return L1_WEIGHT * recipe.minimality_weight > 2 * recipe.prior_weight


def schedule_of(run: Run, settings: TrainSettings, examples: int) -> Schedule:
    per_epoch = steps_per_epoch(examples, settings.batch_size, run.recipe.short_batch)
    factor = settings.collapse_factor if collapses(run.recipe) else 1
    steps = min(math.ceil(factor * (settings.steps or 2**62)), settings.epochs * per_epoch)
    reader_lr, head_lr = settings.reader_lr * run.recipe.reader_lr_factor, settings.head_lr * run.recipe.head_lr_factor
    if run.recipe.plain_optimiser:
        rate = reader_lr if settings.shared_lr is None else settings.shared_lr * run.recipe.reader_lr_factor
        return Schedule(steps, rate, rate)
    return Schedule(steps, head_lr, reader_lr, settings.ramp_steps, settings.decay, settings.clip_norm)


def training_reader(run: Run) -> Reader:
    """The one that lays out the pages for training, which the slip in the header's rows does not reach."""
    return wired(run.reader, run.recipe.but(header_ratio=False))


def new_optimiser(run: Run, schedule: Schedule) -> torch.optim.Optimizer:
    freeze(run.reader, run.recipe.encoder_frozen, run.recipe.decoder_frozen)
    return make_optimiser(run.reader, run.head, schedule)


def pass_size(run: Run, settings: TrainSettings) -> int:
    """Pages per forward pass. Losses that couple pages must see the same pages however many processes there are."""
    processes = 1 if run.recipe.couples_batch else process().num_processes
    return settings.pass_size or math.ceil(settings.batch_size / processes)


def my_step(run: Run, examples: Sequence[Example], size: int) -> Step:
    """This process's share of a batch."""
    passes = map(training_reader(run).prepare, my_share(chunks(examples, size)))
    return Step(passes, len(examples) / process().num_processes)


def take_steps(
    run: Run,
    optimiser: torch.optim.Optimizer,
    steps: Iterable[Step],
    prior_of: PriorOf,
    schedule: Schedule,
    start: int = 0,
) -> Iterator[dict[str, float]]:
    """The library's loop, as the recipe has it, in step with the other processes."""
    options = (objective_of(run.recipe), schedule, start, gradient_clearing_of(run.recipe), average_across_processes)
    for losses in vxqa.train.train(run.reader, run.head, optimiser, steps, prior_of, *options):
        for buffer in run.head.buffers():
            buffer.copy_(from_first_process(buffer))
        yield losses


@torch.no_grad()
def validation_losses(run: Run, examples: Sequence[Example], prior_of: PriorOf, size: int) -> dict[str, float]:
    losses = mean_losses(run.reader, run.head, my_step(run, examples, size), prior_of, objective_of(run.recipe))
    average_across_processes([losses])
    return dict(zip(TERMS, losses.tolist(), strict=True))


def save_progress(path: Path, run: Run, optimiser: torch.optim.Optimizer, step: int) -> None:
    parts = run.parts(trainable=True)
    groups = {
        "now": parts.state_dict(),
        **run.moments,
        "snapshot": run.snapshots,
        "gradient": {name: weight.grad for name, weight in parts.named_parameters() if weight.grad is not None},
        **{str(index): state for index, state in optimiser.state_dict()["state"].items()},
    }
    tensors = {f"{group}/{name}": tensor for group, members in groups.items() for name, tensor in members.items()}
    save_tensors(path, tensors, step=step, log=run.losses.log(path.with_suffix(".losses")))


def restore_progress(path: Path, run: Run, optimiser: torch.optim.Optimizer) -> int:
    """The step to go on from."""
    tensors, notes = load_if_sound(path) or ({}, {})
    losses = read_log(path.with_suffix(".losses"), *notes["log"]) if notes else None
    if losses is None:
        return 0
    parts = run.parts(trainable=True)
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
    run.moments = {moment: groups[moment] for moment in ("halfway", "best") if groups[moment]}
    return notes["step"]


def train(
    run: Run,
    settings: TrainSettings,
    examples: Sequence[Example],
    validation: Sequence[Example],
    prior_of: PriorOf,
    progress_file: Path,
    loaders: int = 0,
) -> None:
    """Train in place, and end on the checked weights with the lowest validation loss. `moments` keeps the others."""
    schedule = schedule_of(run, settings, len(examples))
    optimiser, parts, size = new_optimiser(run, schedule), run.parts(trainable=True), pass_size(run, settings)
    steps = schedule.steps
    checks = {math.ceil(steps * (check + 1) / settings.checks) for check in range(settings.checks)}
    start = restore_progress(progress_file, run, optimiser)

    @lru_cache(maxsize=1)
    def drawn(step: int) -> list[Example]:
        return batch_at(step - 1, examples, settings.batch_size, run.seed, run.recipe.short_batch)

    @torch.no_grad()
    def take_snapshot(step: int) -> None:
        batch = run.reader.prepare((validation or examples)[:WATCHED])
        run.snapshots[str(step)] = soft_mask(run.head, run.reader.look(batch), batch).cpu()

    def weights_now() -> Tensors:
        return {name: tensor.detach().to("cpu", copy=True) for name, tensor in parts.state_dict().items()}

    if start == 0:
        take_snapshot(0)
        run.moments["halfway"] = weights_now()  # a run of one step has no later half time
    turns = range(start + 1, steps + 1)
    ahead = prefetched(training_reader(run), turns, lambda step: my_share(chunks(drawn(step), size)), loaders)
    ready = (
        Step(passes, len(drawn(step)) / process().num_processes) for step, passes in zip(turns, ahead, strict=True)
    )
    taken = take_steps(run, optimiser, ready, prior_of, schedule, start)
    for step, losses in enumerate(progress(taken, progress_file.stem, initial=start, total=steps), start + 1):
        run.losses.add("train", step, **losses)
        if step == steps // 2:
            run.moments["halfway"] = weights_now()
        if step in checks:
            take_snapshot(step)
        if step in checks and validation:
            losses = validation_losses(run, validation, prior_of, size)
            if losses["total"] < run.losses.best_validation():
                run.moments["best"] = weights_now()
            run.losses.add("validation", step, **losses)
        if step % settings.save_every == 0 and step < steps and process().is_main_process:
            save_progress(progress_file, run, optimiser, step)
    optimiser.zero_grad()
    run.moments["last"] = weights_now()
    parts.load_state_dict(run.moments.setdefault("best", run.moments["last"]))
