"""`make check`: find every problem that can be found in minutes, and measure a step's time and the memory."""

import itertools
import resource
import shutil
import sys
import time
from argparse import Namespace

import numpy as np
import torch
from docvxqa.core.errors import StudyError
from docvxqa.experiment.runs import Run, new_run
from docvxqa.experiment.training import my_step, new_optimiser, pass_size, schedule_of, take_steps
from docvxqa.models.loading import load_prior
from docvxqa.study.labels import describe_setup
from docvxqa.study.plan import Plan
from docvxqa.study.preflight import preflight
from vxqa.losses import PriorMaps
from vxqa.train import batch_at

GB = 10**9
COPIES = 10  # of a run's weights, while it trains: its optimiser's state, its best weights and their files


def peak_memory() -> tuple[int, int]:
    """This process's peaks so far, in bytes: main memory, and the GPU's."""
    main = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return main, torch.cuda.max_memory_reserved() if torch.cuda.is_available() else 0


def step_line(run: Run, plan: Plan) -> str:
    settings, flat = plan.settings.train, PriorMaps(np.zeros((1, 1)), np.zeros((1, 1)))
    schedule = schedule_of(run, settings, len(plan.data.train))
    batches = (batch_at(turn, plan.data.train, settings.batch_size, seed=0) for turn in itertools.count())
    steps = (my_step(run, batch, pass_size(run, settings)) for batch in batches)
    taken = take_steps(run, new_optimiser(run, schedule), steps, lambda _: flat, schedule)
    next(taken)  # which warms up
    started = time.perf_counter()
    next(taken)
    seconds = time.perf_counter() - started
    return f"A training step takes {seconds:.2f} s on {run.reader.device}. Steps in a run: {schedule.steps:,}"


def disk_line(run: Run, plan: Plan) -> str:
    size = sum(tensor.nbytes for tensor in run.parts(trainable=True).state_dict().values())
    free = shutil.disk_usage(next(folder for folder in (plan.out, *plan.out.resolve().parents) if folder.exists())).free
    needed = size * (COPIES + 3 * len(plan.settings.seeds))
    if needed > free:
        raise StudyError(
            f"Training needs {needed / GB:.1f} GB, and {plan.out} has {free / GB:.1f} GB. Choose another OUT."
        )
    return f"Disk: {3 * size / GB:.2f} GB for each run, of {free / GB:.0f} GB free"


def check(plan: Plan) -> str:
    settings, lines = plan.settings, [*preflight(plan), describe_setup(plan)]
    first = plan.data.test[: settings.evaluate.masks_per_pass]
    load_prior(settings.prior)(first[0], [first[0].question])
    run = new_run(settings.reader, settings.recipe, settings.train.head_width, seed=0)
    run.reader.answer(run.reader.prepare(first[: settings.evaluate.batch_size]))
    lines.append("Settings, data and models are in order.")
    if settings.trains:
        lines += [step_line(run, plan), disk_line(run, plan)]
    main, gpu = peak_memory()
    return "\n".join([*lines, f"Memory: {main / GB:.1f} GB" + (f", and {gpu / GB:.1f} GB on the GPU" if gpu else "")])


def main(plan: Plan, arguments: Namespace) -> None:
    print(check(plan))
