"""`make check`: find every problem that can be found in minutes, and say what the whole run will cost."""

import shutil
import time
from argparse import Namespace
from collections.abc import Callable

import numpy as np
from docvxqa.core.errors import StudyError
from docvxqa.core.recipe import OBJECTIVES
from docvxqa.core.settings import BASELINES
from docvxqa.experiment.runs import new_run
from docvxqa.experiment.training import batch_at, new_optimiser, pass_size, step_count, take_step
from docvxqa.method.losses import PriorMaps
from docvxqa.models.loading import load_prior
from docvxqa.store.processes import peak_memory
from docvxqa.study.labels import describe_setup
from docvxqa.study.plan import Plan
from docvxqa.study.runner import preflight

from audit.arms import plan_arms
from controls import VIEWS

GB = 10**9


def seconds_each(work: Callable[[int], object]) -> float:
    """The mean of two calls, after one to warm up."""
    work(0)
    started = time.perf_counter()
    for turn in (1, 2):
        work(turn)
    return (time.perf_counter() - started) / 2


def duration(seconds: float) -> str:
    unit, size = next(
        (u, s)
        for u, s in (("days", 86400), ("hours", 3600), ("minutes", 60), ("seconds", 1))
        if seconds >= 2 * s or s == 1
    )
    return f"{seconds / size:.1f} {unit}"


def passes_per_question(plan: Plan, seeds: int) -> int:
    """At most: masks that come out the same are read once."""
    choose, arms = plan.settings.evaluate, [arm for arm in plan_arms(plan.settings) if not arm.left_out]
    table1 = len(BASELINES) * (1 + len(choose.baseline_thresholds) + len(choose.areas))
    table1 += 1 + seeds * (2 + 2 * len(choose.thresholds) + 2 * len(choose.areas))
    table2 = 0 if not plan.settings.trains else seeds * len(OBJECTIVES) * (2 + len(choose.areas))
    controls = len(VIEWS) * any(example.answer_boxes for example in plan.data.test) + 6 * seeds
    return (
        controls
        + table1
        + table2
        + seeds * (1 + len(choose.ks))
        + sum(len(arm.seeds) * (2 + arm.trains) for arm in arms)
    )


def forecast(plan: Plan) -> str:
    preflight(plan)
    settings, data = plan.settings, plan.data
    everything, seeds = data.train + data.validation + data.test, len(settings.seeds)
    pages = len({(example.dataset, example.page_id) for example in everything})

    def time_prior() -> float:
        prior, texts = load_prior(settings.prior.model), [data.test[0].question, data.test[0].gold]
        return seconds_each(lambda turn: prior(data.test[-turn].load_page(), texts * round(len(everything) / pages)))

    costs = {f"priors ({pages:,} pages)": pages * time_prior()}
    run = new_run(settings.reader, settings.recipe, settings.train.head_width, seed=0)
    size, runs = settings.evaluate.masks_per_pass, 0
    if settings.trains:
        optimiser, flat = new_optimiser(run, settings.train), PriorMaps(np.zeros((1, 1)), np.zeros((1, 1)))

        def step(turn: int) -> object:
            batch = batch_at(turn, data.train, settings.train.batch_size, seed=0)
            return take_step(run, optimiser, batch, lambda _: flat, pass_size(run, settings.train))

        further = [arm for arm in plan_arms(settings)[1:] if arm.trains and not arm.left_out]
        for_controls = settings.controls.train * (2 + all(example.answer_boxes for example in data.train))
        runs = seeds * len(OBJECTIVES) + for_controls + sum(len(arm.seeds) for arm in further)
        steps = step_count(settings.train, len(data.train))
        costs[f"training ({runs} runs of {steps:,} steps)"] = runs * steps * seconds_each(step)
    passes, size = len(data.test) * passes_per_question(plan, seeds), min(size, len(data.test))
    answering = seconds_each(
        lambda turn: run.reader.answer(run.reader.prepare(batch_at(turn, data.test, size, seed=0)))
    )
    costs[f"controls, tables and discrepancies (up to {passes:,} passes)"] = passes * answering / size

    run_bytes = 4 * sum(tensor.numel() for tensor in run.parts(trainable=True).state_dict().values())
    needed = (runs + 10 * bool(runs)) * run_bytes + 4000 * len(everything) + 300 * passes  # 10: two progress files
    free = shutil.disk_usage(next(folder for folder in (plan.out, *plan.out.resolve().parents) if folder.exists())).free
    if needed > free:
        raise StudyError(
            f"The run needs about {needed / GB:.1f} GB, and {plan.out} has {free / GB:.1f} GB free. Choose another OUT."
        )
    main, gpu = peak_memory()
    memory = f"Memory: {main / GB:.1f} GB" + f", and {gpu / GB:.1f} GB on the GPU" * bool(gpu)
    times = [f"  {name}: {duration(seconds)}" for name, seconds in (costs | {"in all": sum(costs.values())}).items()]
    lines = [
        describe_setup(plan),
        "Settings, data and models are in order.",
        f"Expected duration in one process on {run.reader.device}:",
    ]
    return "\n".join([*lines, *times, memory, f"Disk: about {needed / GB:.1f} GB of {free / GB:.0f} GB free"])


def main(plan: Plan, arguments: Namespace) -> None:
    print(forecast(plan))
