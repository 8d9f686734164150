"""The work that is timed. Each trial runs in a process of its own, so that its peak memory is its own."""

import json
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from docvxqa.commands.bench import plain
from docvxqa.commands.bench.workload import EXAMPLE, reader_settings
from docvxqa.commands.check import peak_memory
from docvxqa.commands.samples import invoice
from docvxqa.core.recipe import Recipe
from docvxqa.core.settings import DataSettings, SetSettings
from docvxqa.data.catalogue import load_data
from docvxqa.data.fingerprints import examples_fingerprint
from docvxqa.data.pages import PageFile
from docvxqa.experiment.explainers import docvxqa, whole_page
from docvxqa.experiment.prefetching import prefetched
from docvxqa.experiment.runs import Run, new_run
from docvxqa.experiment.training import new_optimiser, take_steps
from docvxqa.recipes import rules_of
from docvxqa.store.processes import chunks
from docvxqa.study.study import open_study
from vxqa.evaluate import UNMASKED, Selection, answer_masked, keep, select
from vxqa.losses import PriorMaps
from vxqa.reader import Batch
from vxqa.train import Schedule, Step

HEAD_WIDTH = 1024
PLAIN_PASS = 3  # pages. Five would need more than a GPU of 80 GB has
PRIOR = PriorMaps(np.eye(32) / 2, np.eye(32)[::-1] / 2)
SCHEDULE = Schedule(steps=1, head_lr=1e-7, reader_lr=1e-7)
# Boxes on a random model's mask would cover next to nothing, so Table 5's eleven values stand in as eleven areas.
SWEEP = [Selection(area=float(area)) for area in np.linspace(0.2, 0.4, 11)]


Line = tuple[str, float, float, str, str]  # name, baseline, ours, unit, what was compared


def alone(trial: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(trial, *arguments, **options).result()


@dataclass(frozen=True)
class Result:
    seconds: float
    gigabytes: float
    output: Any = None


def finished(started: float, output: Any = None) -> Result:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    main, gpu = peak_memory()
    return Result(time.perf_counter() - started, (gpu or main) / 1e9, output)


def one_step(run: Run, optimiser: torch.optim.Optimizer, batches: list[Batch]) -> float:
    step = Step(batches, sum(len(batch.examples) for batch in batches))
    return next(take_steps(run, optimiser, [step], lambda _: PRIOR, SCHEDULE))["total"]


def train_step(folder: Path, patches: int, baseline: bool, pages: int = 1, warm: int = 0, **options: Any) -> Result:
    """Under the `corrected` recipe. The output is the first step's loss, and the size of the encoder's mean gradient.

    With `warm` steps, so many go before as many timed ones, and the seconds are for one of those.
    """
    run = new_run(reader_settings(folder, patches, 40, **options), Recipe(), HEAD_WIDTH, seed=0)
    reader = plain.make_plain(run, str(folder)) if baseline else None
    optimiser = new_optimiser(run, SCHEDULE)
    size = PLAIN_PASS if baseline else pages
    batches = [run.reader.prepare(part) for part in chunks([EXAMPLE] * pages, size)]

    def step() -> float:
        if reader is None:
            return one_step(run, optimiser, batches)
        loss = 0.0
        for batch in batches:
            share = plain.training_loss(reader, run, batch, [PRIOR] * len(batch.examples)) * len(batch.examples) / pages
            share.backward()
            loss += share.item()
        optimiser.step()
        optimiser.zero_grad()
        return loss

    started = time.perf_counter()
    loss = step()
    moments = [optimiser.state[weight]["exp_avg"] for weight in run.reader.encoder.parameters()]
    first = finished(started, [loss, torch.nn.utils.get_total_norm(moments).item()])
    if not warm:
        return first
    for turn in range(1, 2 * warm):
        started = time.perf_counter() if turn == warm else started
        step()
    last = finished(started, first.output)
    return replace(last, seconds=last.seconds / warm)


@torch.no_grad()
def k_sweep(folder: Path, patches: int, baseline: bool, recipe: Recipe) -> Result:
    run = new_run(reader_settings(folder, patches, 6), recipe, HEAD_WIDTH, seed=0)
    reader = plain.make_plain(run, str(folder)) if baseline else None
    rules, started = rules_of(run.recipe), time.perf_counter()
    batch = run.reader.prepare([EXAMPLE])
    if reader is None:
        explainer = docvxqa(run)  # neither side answers the whole page, whose answer a study has from Table 1
        masks = select(batch, explainer.maps(batch), explainer, SWEEP, rules, run.reader)
        return finished(started, answer_masked(run.reader, batch, masks, per_pass=1))
    followed = rules.followed_answers(batch) or [plain.masked_answer(reader, batch, batch.real)]
    answers, labels = [], plain.labels_of(reader, batch, followed)
    for selection in SWEEP:
        values = plain.mask_pass(reader, run, batch, labels)[0].cpu().numpy()
        kept = keep(selection, values, values, rules.inked(batch.pixels)[0], batch.grids[0], rules.threshold, rules)
        answers.append(plain.masked_answer(reader, batch, torch.from_numpy(kept).to(reader.device)[None]))
    return finished(started, answers)


@torch.no_grad()
def one_look(folder: Path, patches: int, bf16: bool) -> Result:
    reader = new_run(reader_settings(folder, patches, 6, bf16=bf16), Recipe(), HEAD_WIDTH, seed=0).reader
    batch, started = reader.prepare([EXAMPLE]), time.perf_counter()
    return finished(started, reader.look(batch, [EXAMPLE.gold]).loss.item())


def data_wait(folder: Path, patches: int, loaders: int, steps: int = 10) -> Result:
    """The seconds are the share of the steps' time that waits for pages. The output is the steps' losses."""
    run = new_run(reader_settings(folder, patches, 6), Recipe(), HEAD_WIDTH, seed=0)
    invoice().resize((2550, 3300)).save(page := folder / "letter.png")  # as a scan at 300 dots per inch
    examples, optimiser = [replace(EXAMPLE, load_page=PageFile(page))], new_optimiser(run, SCHEDULE)
    losses, working, started = [], 0.0, 0.0
    for step, ready in enumerate(prefetched(run.reader, range(steps + 1), lambda _: [examples], loaders)):
        batches, before = list(ready), time.perf_counter()
        losses.append(one_step(run, optimiser, batches))
        working, started = (working + time.perf_counter() - before, started) if step else (0.0, time.perf_counter())
    return replace(finished(started, losses), seconds=1 - working / (time.perf_counter() - started))


def many_questions(folder: Path, count: int) -> Result:
    """The study's own evaluation loop, with the `mini` reader."""
    study = open_study("priors", "mini", [f"data.sets.forms.test={count}"], str(folder))  # it needs no other stage
    examples = [example for example in study.data.test if example.dataset == "forms"]
    study.evaluate(whole_page("warm-up"), [UNMASKED], examples=examples[:20])
    started = time.perf_counter()
    return finished(started, len(study.evaluate(whole_page("unmasked-base"), [UNMASKED], examples=examples)))


def open_data(folder: Path, questions: int) -> Result:
    """A DocVQA folder with four questions a page. Its pages are empty files, so hashing costs only their opening."""
    (folder / "docvqa/documents").mkdir(parents=True)
    entries = []
    for number in range(questions):
        (folder / "docvqa" / (image := f"documents/{number // 4}.png")).touch()
        place = {"image": image, "ucsf_document_id": str(number // 4), "ucsf_document_page_no": "1"}
        entries.append({"questionId": number, "question": EXAMPLE.question, "answers": EXAMPLE.answers, **place})
    (folder / "docvqa/val_v1.0_withQT.json").write_text(json.dumps({"data": entries}))
    started = time.perf_counter()
    data = load_data(DataSettings(root=str(folder), sets={"docvqa": SetSettings()}))
    examples_fingerprint(data.train + data.validation + data.test)
    return finished(started, len(data.train + data.validation + data.test))
