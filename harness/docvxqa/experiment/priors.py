"""Priors on disk: a question map and an answer map per question, in 8 bits, a few pages to a file."""

from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from functools import cache, partial
from pathlib import Path

import torch
from docvxqa.core.errors import StudyError
from docvxqa.core.settings import PriorSettings
from docvxqa.data.fingerprints import examples_fingerprint
from docvxqa.models.finding import locate, prior_kind
from docvxqa.models.loading import load_prior
from docvxqa.store.code import package_hash, refuse_edited_code
from docvxqa.store.files import fingerprint
from docvxqa.store.processes import chunks, my_share, wait_for_everyone
from docvxqa.store.tensors import Tensors, load_if_sound, load_tensors, save_tensors
from docvxqa.store.workers import run_in_parallel, worker_count
from vxqa.example import Example
from vxqa.grid import Grid
from vxqa.losses import PriorMaps

EVIDENCE_GRID = Grid(256, 256)
Pages = list[list[Example]]


def prior_name(settings: PriorSettings) -> str:
    """All that a question's prior depends on, but for the question."""
    shaping = settings.model_dump(exclude={"pages_per_file"})
    return fingerprint(locate(settings.model).revision, shaping, package_hash())


def prior_files(settings: PriorSettings, examples: Sequence[Example], folder: Path) -> dict[Path, Pages]:
    """Each file is named after all that it depends on, so a stale one is never mistaken for it."""
    pages = defaultdict(list)
    for example in examples:
        pages[example.dataset, example.page_id].append(example)
    source = prior_name(settings)
    groups = chunks(list(pages.values()), settings.pages_per_file)
    return {folder / f"{fingerprint(source, examples_fingerprint(sum(g, [])))}.safetensors": g for g in groups}


def make_priors(settings: PriorSettings, files: dict[Path, Pages], dispensable: Container[Example] = ()) -> None:
    """Write the files that are missing or damaged. An unreadable page of `dispensable` questions is only noted."""
    prior = cache(lambda: load_prior(settings))

    def make(path: Path) -> None:
        tensors, unreadable = Tensors(), dict[str, str]()
        for questions in files[path]:
            try:
                questions[0].load_page()
            except StudyError as error:
                if not all(example in dispensable for example in questions):
                    raise
                unreadable |= {example.key: str(error) for example in questions}
                continue
            maps = prior()(questions[0], [text for e in questions for text in (e.question, e.gold)])
            names = [f"{example.key}/{part}" for example in questions for part in ("question", "answer")]
            tensors |= {n: torch.from_numpy((255 * m).round()).byte() for n, m in zip(names, maps, strict=True)}
        about = {"model": locate(settings.model).revision, "prompts": getattr(prior(), "prompts", {})}
        refuse_edited_code()
        save_tensors(path, tensors, **about, unreadable=unreadable)

    jobs = [partial(make, path) for path in my_share(list(files)) if load_if_sound(path) is None]
    is_light = "page_canvas" in locate(settings.model).config or prior_kind(locate(settings.model)) == "ocr"
    run_in_parallel(jobs, "priors", worker_count() if is_light else 1)
    wait_for_everyone()


def read_priors(paths: Sequence[Path]) -> Tensors:
    for path in paths:
        if not path.exists():
            raise StudyError(
                f"The priors in {path.parent} are missing or stale. Run `make priors` with these settings."
            )
    return {name: tensor for path in paths for name, tensor in load_tensors(path)[0].items()}


def prior_lookup(stored: Tensors, source: str = "both") -> Callable[[Example], PriorMaps]:
    """`source` leaves out one of the two maps, or takes the labelled boxes instead."""

    def prior_of(example: Example) -> PriorMaps:
        if source == "evidence":
            if not example.answer_boxes:
                raise StudyError(f"{example.dataset} has no true evidence. Choose another recipe.prior_source.")
            return PriorMaps(
                EVIDENCE_GRID.coverage(example.context_boxes), EVIDENCE_GRID.coverage(example.answer_boxes)
            )
        parts = ("question", "answer")
        return PriorMaps(
            *(stored[f"{example.key}/{part}"].numpy() / 255 * (source in ("both", part)) for part in parts)
        )

    return prior_of
