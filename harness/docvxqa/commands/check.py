"""`make check`: find every problem that can be found in minutes, and say what the whole run will cost."""

import itertools
import math
import shutil
import time
from argparse import Namespace
from collections.abc import Callable

import numpy as np
from docvxqa.core.errors import StudyError
from docvxqa.core.recipe import OBJECTIVES
from docvxqa.core.settings import BASELINES
from docvxqa.experiment.context_cite import SUBSETS
from docvxqa.experiment.rivals import BLOCKS
from docvxqa.experiment.runs import Run, new_run
from docvxqa.experiment.training import my_step, new_optimiser, pass_size, schedule_of, take_steps
from docvxqa.models.loading import load_prior
from docvxqa.store.memo import forgetting
from docvxqa.store.processes import peak_memory
from docvxqa.study.arms import FEW_SEEDS, REJUDGED, plan_arms
from docvxqa.study.labels import describe_setup
from docvxqa.study.plan import Plan
from docvxqa.study.probes import VIEWS
from docvxqa.study.runner import preflight
from vxqa.losses import PriorMaps
from vxqa.train import batch_at

GB = 10**9
FIRST_QUESTIONS = 300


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


def work_by_stage(plan: Plan) -> dict[str, tuple[int, int]]:
    """Each stage's training runs, and its passes for a test question. At most: like masks are read once."""
    settings, data, choose = plan.settings, plan.data, plan.settings.evaluate
    seeds, areas = len(settings.seeds), len(choose.areas)
    arms = [arm for arm in plan_arms(settings) if not arm.left_out]
    rivals = (len(BASELINES) + len(choose.rivals) + len(choose.explainers)) * (
        1 + len(choose.baseline_thresholds) + areas
    )
    slow = BLOCKS**2 * ("occlusion" in choose.rivals) + SUBSETS * ("context-cite" in choose.rivals)
    rivals += math.ceil(slow * min((choose.slow_questions or math.inf) * len(settings.data.sets) / len(data.test), 1))
    learnable = all(example.answer_boxes for example in data.train)
    for_controls = {True: 2 + learnable, "learnable": int(learnable), False: 0}[settings.controls.train]
    trained = len(settings.train.objectives)
    rejudged = sum(len(arm.seeds[:FEW_SEEDS]) for arm in arms if arm.name in REJUDGED)
    work = {
        "train": (seeds * trained, 0),
        "controls": (for_controls, len(VIEWS) * any(example.answer_boxes for example in data.test) + 6 * seeds),
        "table1": (0, 1 + rivals + seeds * (2 + 2 * len(choose.thresholds) + 2 * areas)),
        "table2": (seeds * (len(OBJECTIVES) - trained), seeds * len(OBJECTIVES) * (2 + areas) * settings.trains),
        "table5": (0, seeds * (1 + len(choose.ks))),
        "discrepancies": (
            sum(len(arm.seeds) for arm in arms[1:] if arm.trains) + 2 * rejudged,
            sum(len(arm.seeds) * (2 + arm.trains) for arm in arms) + (9 + areas) * rejudged,
        ),
    }
    return {stage: (runs * settings.trains, passes) for stage, (runs, passes) in work.items()}


def seconds_for_a_page(plan: Plan, questions_each: int) -> float:
    prior, test = load_prior(plan.settings.prior), plan.data.test
    return seconds_each(lambda turn: prior(test[turn % len(test)], [test[0].question, test[0].gold] * questions_each))


def seconds_for_a_step(run: Run, plan: Plan) -> float:
    settings, flat = plan.settings.train, PriorMaps(np.zeros((1, 1)), np.zeros((1, 1)))
    schedule = schedule_of(run, settings, len(plan.data.train))
    batches = (batch_at(turn, plan.data.train, settings.batch_size, seed=0) for turn in itertools.count())
    steps = (my_step(run, batch, pass_size(run, settings)) for batch in batches)
    taken = take_steps(run, new_optimiser(run, schedule), steps, lambda _: flat, schedule)
    return seconds_each(lambda _: next(taken))


def seconds_for_a_pass(run: Run, plan: Plan) -> float:
    size = min(plan.settings.evaluate.masks_per_pass, len(plan.data.test))
    batch = run.reader.prepare(plan.data.test[:size])
    with forgetting():
        return seconds_each(lambda _: run.reader.answer(batch)) / size


def disk_line(plan: Plan, needed: float) -> str:
    free = shutil.disk_usage(next(folder for folder in (plan.out, *plan.out.resolve().parents) if folder.exists())).free
    if needed > free:
        raise StudyError(
            f"The run needs about {needed / GB:.1f} GB, and {plan.out} has {free / GB:.1f} GB free. Choose another OUT."
        )
    return f"Disk: about {needed / GB:.1f} GB of {free / GB:.0f} GB free"


def forecast(plan: Plan) -> str:
    preflight(plan)
    settings, data, work = plan.settings, plan.data, work_by_stage(plan)
    everything = data.train + data.validation + data.test
    pages = len({(example.dataset, example.page_id) for example in everything})
    page = seconds_for_a_page(plan, round(len(everything) / pages))
    run = new_run(settings.reader, settings.recipe, settings.train.head_width, seed=0)
    steps, step = (
        (schedule_of(run, settings.train, len(data.train)).steps, seconds_for_a_step(run, plan))
        if settings.trains
        else (0, 0)
    )
    one_pass, on_gpu = seconds_for_a_pass(run, plan), run.reader.device.type == "cuda"

    def cost(seconds: float) -> str:
        return f"{seconds / 3600:,.1f} GPU-hours" if on_gpu else duration(seconds)

    costs = {f"priors ({pages:,} pages)": pages * page}
    for stage, (runs, passes) in work.items():
        kinds = [(runs, f"{runs} runs of {steps:,} steps"), (passes, f"up to {passes * len(data.test):,} passes")]
        if parts := [text for count, text in kinds if count]:
            costs[f"{stage} ({', '.join(parts)})"] = runs * steps * step + passes * len(data.test) * one_pass
    lines = [describe_setup(plan), "Settings, data and models are in order.", f"Expected work on {run.reader.device}:"]
    lines += [f"  {name}: {cost(seconds)}" for name, seconds in (costs | {"in all": sum(costs.values())}).items()]
    if settings.profile.startswith("paper-") and settings.trains:
        first = FIRST_QUESTIONS * (page + (work["controls"][1] + work["table1"][1]) * one_pass)
        lines += [
            f"The cheapest real number trains nothing, and takes about {cost(first)}. With the authors' checkpoint:",
            f"  make table1 PROFILE={settings.profile} DATA=<folder> QUESTIONS={FIRST_QUESTIONS} SET=checkpoint=<file>",
        ]
    runs, passes = (sum(column) for column in zip(*work.values(), strict=True))
    run_bytes = 4 * sum(tensor.numel() for tensor in run.parts(trainable=True).state_dict().values())
    needed = (
        (runs + 10 * bool(runs)) * run_bytes + 4000 * len(everything) + 300 * passes * len(data.test)
    )  # 10: progress
    main, gpu = peak_memory()
    memory = f"Memory: {main / GB:.1f} GB" + (f", and {gpu / GB:.1f} GB on the GPU" if gpu else "")
    return "\n".join([*lines, memory, disk_line(plan, needed)])


def main(plan: Plan, arguments: Namespace) -> None:
    print(forecast(plan))
