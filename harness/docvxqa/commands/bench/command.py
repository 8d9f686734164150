"""Runs the trials, checks that both sides agree, and writes bench.csv."""

import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import torch
from docvxqa.commands.bench import trials
from docvxqa.commands.bench.commands import commands
from docvxqa.commands.bench.trials import Line, alone
from docvxqa.commands.bench.workload import save_random_pix2struct
from docvxqa.core.errors import StudyError
from docvxqa.core.recipe import Recipe
from docvxqa.store.files import FORMAT_VERSION, write_json
from docvxqa.store.profiles import load_settings
from docvxqa.store.rows import read_csv, write_csv
from docvxqa.study.manifest import commit, machine
from docvxqa.study.plan import Plan

PATCHES = 2048
BASELINE_MEMORY = 19e9  # what the plain training step needs at that size


def training(model: Path) -> Iterator[Line]:
    """A GPU's first step says little of the next, so there warm steps are timed, at the paper's batch."""
    on_gpu = torch.cuda.is_available()
    patches = PATCHES if on_gpu or psutil.virtual_memory().available > BASELINE_MEMORY else PATCHES // 2
    step = partial(alone, trials.train_step, model, patches, **{"pages": 5, "warm": 5} if on_gpu else {})
    work = f"{patches} patches, {'five pages, warm' if on_gpu else 'one page'}"
    baseline, ours = step(baseline=True), step(baseline=False)
    np.testing.assert_allclose(ours.output, baseline.output, rtol=1e-3, err_msg="the two sides' steps differ")
    yield "train-step", baseline.seconds, ours.seconds, "s", f"fp32, {work}"
    yield "train-memory", baseline.gigabytes, ours.gigabytes, "GB", "the same step's peak"
    if on_gpu:
        options = load_settings("paper-docvqa").reader.model_dump(include={"bf16", "gradient_checkpointing"})
        ours = step(baseline=False, **options)
        np.testing.assert_allclose(ours.output[0], baseline.output[0], rtol=1e-2, err_msg="bf16 gives another loss")
        yield "train-step-profile", baseline.seconds, ours.seconds, "s", f"fp32 against paper-docvqa's bf16, {work}"
        yield "train-memory-profile", baseline.gigabytes, ours.gigabytes, "GB", "the same step's peak"


def sweep(name: str, recipe: Recipe, model: Path) -> Iterator[Line]:
    baseline, ours = (alone(trials.k_sweep, model, PATCHES, side, recipe) for side in (True, False))
    np.testing.assert_equal(ours.output, baseline.output, err_msg="the two sides' answers differ")
    yield name, baseline.seconds, ours.seconds, "s", f"fp32, {PATCHES} patches, eleven masks, {recipe.name} masking"
    yield f"{name}-memory", baseline.gigabytes, ours.gigabytes, "GB", "the same sweep's peak"


def waiting(scratch: Path) -> Iterator[Line]:
    """With one layer a side, so that a step on a CPU is not so long that any wait would vanish beside it."""
    alone(save_random_pix2struct, model := scratch / "shallow", {"num_hidden_layers": 1}, {"num_layers": 1})
    baseline, ours = (alone(trials.data_wait, model, PATCHES, loaders) for loaders in (0, 1))
    np.testing.assert_allclose(ours.output, baseline.output, rtol=1e-4, err_msg="the two sides' losses differ")
    work = f"no loader against one, {PATCHES} patches of a 300 dpi scan, one layer a side"
    yield "data-wait", 100 * baseline.seconds, 100 * ours.seconds, "% of a step", work


def precision(model: Path) -> Iterator[Line]:
    full, half = (alone(trials.one_look, model, PATCHES // 4, bf16) for bf16 in (False, True))
    yield (
        "bf16",
        full.seconds,
        half.seconds,
        "s",
        f"ours in fp32 against ours in bf16, one pass, {PATCHES // 4} patches",
    )


def scaling(scratch: Path) -> Iterator[Line]:
    many, few = (alone(trials.many_questions, scratch / str(count), count) for count in (4000, 400))
    yield "scale-time", many.seconds, few.seconds, "s", f"{many.output} questions against {few.output}, mini model"
    yield "scale-memory", many.gigabytes, few.gigabytes, "GB", "the same runs' peaks"
    many, few = (trials.open_data(scratch / f"data-{count}", count) for count in (40_000, 4000))
    yield (
        "open-data",
        many.seconds,
        few.seconds,
        "s",
        f"a DocVQA folder of {many.output} questions against {few.output}",
    )


GROUPS: dict[str, Callable[[Path], Iterator[Line]]] = {
    "train-step": training,
    "k-sweep": partial(sweep, "k-sweep", Recipe(name="released")),
    "k-sweep-default": partial(sweep, "k-sweep-default", Recipe()),
    "data-wait": waiting,
    "bf16": precision,
    "scale": scaling,
    "commands": commands,
}


def record(path: Path, lines: list[Line]) -> pd.DataFrame:
    """The lines of other groups stay, so that a run that was stopped can go on with ONLY."""
    table = pd.DataFrame(lines, columns=["name", "baseline", "ours", "unit", "work"])
    table.insert(3, "ratio", table.baseline / table.ours)
    table = pd.concat([read_csv(path) if path.exists() else None, table.round(3)]).drop_duplicates("name", keep="last")
    write_csv(path, table)
    return table


def main(plan: Plan, arguments: Namespace) -> None:
    folder, only = plan.out / "bench", arguments.stages
    if unknown := set(only) - set(GROUPS):
        raise StudyError(f"There is no benchmark {min(unknown)!r}. Choose ONLY from {', '.join(GROUPS)}.")
    with tempfile.TemporaryDirectory() as scratch:
        if set(only or GROUPS) - {"scale", "data-wait", "commands"}:
            alone(save_random_pix2struct, Path(scratch))  # a child inherits its parent's peak memory
        for name in only or GROUPS:
            print(f"Measuring {name}", flush=True)
            table = record(folder / "bench.csv", list(GROUPS[name](Path(scratch))))
    write_json(folder / "manifest.json", {"format_version": FORMAT_VERSION, "commit": commit(), **machine()})
    print(table.to_markdown(index=False, floatfmt=".2f"))
