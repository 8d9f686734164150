"""Priors on disk: a question map and an answer map per question, in 8 bits, a few pages to a file."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import torch
from docvxqa.core.errors import StudyError
from docvxqa.core.settings import PriorSettings
from docvxqa.data.fingerprints import examples_fingerprint, page_hash
from docvxqa.data.ocr import OcrFailure
from docvxqa.models.finding import locate, prior_kind
from docvxqa.models.loading import Prior, load_prior
from docvxqa.store.code import code_hash, refuse_edited_code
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


def prior_name(settings: PriorSettings, two_way_query: bool = False) -> str:
    """All that a question's prior depends on, but for the question."""
    shaping = settings.model_dump(exclude={"pages_per_file"})
    return fingerprint(locate(settings.model).revision, shaping, two_way_query, code_hash(__name__))


def prior_files(name: str, examples: Sequence[Example], pages_per_file: int, folder: Path) -> dict[Path, Pages]:
    """Each file is named after all that it depends on, so a stale one is never mistaken for it."""
    pages = defaultdict(list)
    for example in examples:
        pages[page_hash(example)].append(example)
    groups = chunks(list(pages.values()), pages_per_file)
    return {folder / f"{fingerprint(name, examples_fingerprint(sum(g, [])))}.safetensors": g for g in groups}


def page_priors(prior: Prior, questions: Sequence[Example]) -> Tensors:
    """A retriever gives each map twice: of the text's own tokens, and of all those of its query."""
    texts = [text for example in questions for text in (example.question, example.gold)]
    names = [f"{example.key}/{part}" for example in questions for part in PARTS]
    if hasattr(prior, "own_and_all"):
        of_text, of_query = prior.own_and_all(questions[0], texts)
        names, maps = names + [name + ALL_TOKENS for name in names], of_text + of_query
    else:
        maps = prior(questions[0], texts)
    return {name: torch.from_numpy((255 * values).round()).byte() for name, values in zip(names, maps, strict=True)}


@dataclass
class Priors:
    """Those of one retriever, found by the content of their pages and texts."""

    settings: PriorSettings
    folder: Path
    two_way_query: bool = False
    stored: dict[tuple[str, ...], tuple[Example, Tensors]] = field(default_factory=dict)
    paths: list[Path] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)  # by question, why its page is

    @cached_property
    def retriever(self) -> Prior:
        return load_prior(self.settings, self.two_way_query)

    def write(self, path: Path, pages: Pages, dispensable: bool) -> None:
        tensors, unreadable = Tensors(), dict[str, str]()
        for questions in pages:
            try:
                questions[0].load_page()
            except StudyError as error:
                if isinstance(error, OcrFailure) or not dispensable:
                    raise
                unreadable |= {example.key: str(error) for example in questions}
                continue
            tensors |= page_priors(self.retriever, questions)
        about = {"model": locate(self.settings.model).revision, "prompts": getattr(self.retriever, "prompts", {})}
        refuse_edited_code()
        save_tensors(path, tensors, **about, unreadable=unreadable)

    def add(self, examples: Sequence[Example], dispensable: bool = False) -> None:
        """Write the files that are missing or damaged. An unreadable page of `dispensable` questions is only noted."""
        name, model = prior_name(self.settings, self.two_way_query), locate(self.settings.model)
        files = prior_files(name, examples, self.settings.pages_per_file, self.folder)
        missing = [path for path in my_share(list(files)) if load_if_sound(path) is None]
        is_light = "page_canvas" in model.config or prior_kind(model) == "ocr"
        jobs = [partial(self.write, path, files[path], dispensable) for path in missing]
        run_in_parallel(jobs, "priors", worker_count() if is_light else 1)
        wait_for_everyone()
        for path, pages in files.items():
            tensors, notes = load_tensors(path)
            self.paths.append(path)
            self.unreadable |= notes["unreadable"]
            self.stored |= {asked(example): (example, tensors) for questions in pages for example in questions}

    def lookup(self, source: str = "both", all_tokens: bool = False) -> Callable[[Example], PriorMaps]:
        def prior_of(example: Example) -> PriorMaps:
            content = asked(example)
            if content not in self.stored:
                self.stored[content] = example, page_priors(self.retriever, [example])
            twin, tensors = self.stored[content]
            return prior_lookup(tensors, source, all_tokens)(example if source == "evidence" else twin)

        return prior_of


def asked(example: Example) -> tuple[str, ...]:
    return page_hash(example), example.question, example.gold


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
