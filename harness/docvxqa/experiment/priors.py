"""Priors on disk: a question map and an answer map per question, in 8 bits, a few pages to a file."""

from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from functools import cache, partial
from pathlib import Path

import torch
from docvxqa.core.errors import StudyError
from docvxqa.core.settings import PriorSettings
from docvxqa.data.fingerprints import examples_fingerprint
from docvxqa.data.ocr import OcrFailure
from docvxqa.models.finding import locate, prior_kind
from docvxqa.models.loading import Prior, load_prior
from docvxqa.store.code import package_hash, refuse_edited_code
from docvxqa.store.files import fingerprint
from docvxqa.store.processes import chunks, my_share, wait_for_everyone
from docvxqa.store.tensors import Tensors, load_if_sound, load_tensors, save_tensors
from docvxqa.store.workers import run_in_parallel, worker_count
from vxqa.example import Example
from vxqa.grid import Grid
from vxqa.losses import PriorMaps

EVIDENCE_GRID = Grid(256, 256)
PARTS, ALL_TOKENS = ("question", "answer"), "-all-tokens"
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


def page_priors(prior: Prior, questions: Sequence[Example]) -> Tensors:
    """A retriever gives each map twice: of the text's own tokens, and of all those of its query."""
    texts = [text for example in questions for text in (example.question, example.gold)]
    names = [f"{example.key}/{part}" for example in questions for part in PARTS]
    if hasattr(prior, "own_and_all"):
        own, whole = prior.own_and_all(questions[0], texts)
        names, maps = names + [name + ALL_TOKENS for name in names], own + whole
    else:
        maps = prior(questions[0], texts)
    return {name: torch.from_numpy((255 * values).round()).byte() for name, values in zip(names, maps, strict=True)}


def make_priors(settings: PriorSettings, files: dict[Path, Pages], dispensable: Container[Example] = ()) -> None:
    """Write the files that are missing or damaged. An unreadable page of `dispensable` questions is only noted."""
    prior = cache(lambda: load_prior(settings))

    def make(path: Path) -> None:
        tensors, unreadable = Tensors(), dict[str, str]()
        for questions in files[path]:
            try:
                questions[0].load_page()
            except StudyError as error:
                if isinstance(error, OcrFailure) or not all(example in dispensable for example in questions):
                    raise
                unreadable |= {example.key: str(error) for example in questions}
                continue
            tensors |= page_priors(prior(), questions)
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


def prior_lookup(stored: Tensors, source: str = "both", all_tokens: bool = False) -> Callable[[Example], PriorMaps]:
    """`source` leaves out one of the two maps, or takes the labelled boxes instead."""

    def prior_of(example: Example) -> PriorMaps:
        if source == "evidence":
            if not example.answer_boxes:
                raise StudyError(f"{example.dataset} has no true evidence. Choose another recipe.prior_source.")
            return PriorMaps(
                EVIDENCE_GRID.coverage(example.context_boxes), EVIDENCE_GRID.coverage(example.answer_boxes)
            )
        names = [f"{example.key}/{part}" for part in PARTS]
        if all_tokens and names[0] + ALL_TOKENS in stored:  # the OCR prior has no other tokens
            names = [name + ALL_TOKENS for name in names]
        maps = (stored[name].numpy() / 255 for name in names)
        return PriorMaps(*(values * (source in ("both", part)) for values, part in zip(maps, PARTS, strict=True)))

    return prior_of
