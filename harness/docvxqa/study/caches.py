"""A profile's stored priors and runs: each is found if any stage has made it, and else made."""

from collections.abc import Container, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd
from docvxqa.core.errors import some_of
from docvxqa.core.recipe import Recipe
from docvxqa.core.settings import CHANGES_NO_RESULT, SHAPES_NO_RUN
from docvxqa.data.catalogue import Data
from docvxqa.data.pages import PageFile
from docvxqa.data.viewing import UNSURE
from docvxqa.data.words import words_of
from docvxqa.experiment.priors import Pages, make_priors, prior_files, read_priors
from docvxqa.experiment.runs import Run, load_authors_run, load_run, save_run
from docvxqa.experiment.trainer import Trainer
from docvxqa.models.finding import locate, prior_kind
from docvxqa.models.loading import load_tokenizer
from docvxqa.models.word_pages import word_page
from docvxqa.store.code import package_hash, refuse_edited_code
from docvxqa.store.contents import kept_in
from docvxqa.store.files import fingerprint
from docvxqa.store.memo import Memo
from docvxqa.store.processes import process, wait_for_everyone
from docvxqa.store.tensors import Tensors, checksum, load_if_sound, load_tensors
from docvxqa.study.stages import STAGES
from docvxqa.study.writing import StageFolder
from filelock import FileLock
from vxqa.example import Example


@dataclass
class PriorCache:
    stage: StageFolder

    def files(self, *splits: Sequence[Example]) -> dict[Path, Pages]:
        """Split by split, so that more test questions leave the training priors, and the runs, as they are."""
        plan = self.stage.plan
        splits = splits or (plan.data.train, plan.data.validation, plan.data.test)
        with kept_in(plan.page_hashes):
            by_split = [prior_files(plan.settings.prior, split, plan.folder / "priors" / "maps") for split in splits]
        return {path: pages for files in by_split for path, pages in files.items()}

    def make(self) -> dict[str, str]:
        """Returns the training questions whose pages cannot be read, each with the reason."""
        plan = self.stage.plan
        files = self.files()
        make_priors(plan.settings.prior, files, {*plan.data.train, *plan.data.validation})
        stored = [load_tensors(self.stage.noted(path))[1] for path in files]
        unreadable = {key: why for about in stored for key, why in about["unreadable"].items()}
        self.stage.save_table("unreadable", pd.DataFrame(unreadable.items(), columns=["question", "why"]))
        notes = [f"Left out of training: {why}" for why in dict.fromkeys(unreadable.values())]
        if notes := notes + self.too_long(unreadable) + self.doubtful(unreadable):
            self.stage.save_file("notes.txt", "\n".join(notes).encode())
            print(*notes, sep="\n")
        return unreadable

    def doubtful(self, unreadable: Container[str]) -> list[str]:
        """Of a user's own pages, where the reader or the prior rests on their words."""
        settings, data = self.stage.plan.settings, self.stage.plan.data
        if not (settings.reader.traits.reads_words or prior_kind(locate(settings.prior.model)) == "ocr"):
            return []
        loaders = [e.load_page for e in (*data.train, *data.validation, *data.test) if e.key not in unreadable]
        pages = {page for page in loaders if isinstance(page, PageFile) and page.may_turn}
        names = {page.path.name for page in pages if page.view().is_doubtful}
        return [f"{some_of(names)}: {UNSURE}"] if names else []

    def too_long(self, unreadable: Container[str]) -> list[str]:
        plan = self.stage.plan
        if not plan.settings.reader.traits.reads_words:
            return []
        model = locate(plan.settings.reader.model)
        tokenizer = load_tokenizer(model.base or model)
        examples = [e for e in (*plan.data.train, *plan.data.validation, *plan.data.test) if e.key not in unreadable]
        pages = {(example.dataset, example.page_id): example for example in examples}
        cut = sum(word_page(words_of(example), tokenizer).is_cut for example in pages.values())
        told = f"Too long for the model: {cut} of {len(pages)} pages. It reads the lines that fit each question best."
        return [told] if cut else []

    @cached_property
    def maps(self) -> Tensors:
        return read_priors(list(self.files()))

    def add(self, examples: Sequence[Example]) -> None:
        files = self.files(examples)
        make_priors(self.stage.plan.settings.prior, files)
        self.maps.update(read_priors(list(files)))


@dataclass
class RunCache:
    stage: StageFolder
    priors: PriorCache
    data: Data

    @cached_property
    def reader_name(self) -> str:
        plan = self.stage.plan
        reader = plan.settings.reader
        shaping = reader.model_dump(exclude=CHANGES_NO_RESULT["reader"])
        files = {role: plan.models.get(role) for role in ("reader", "user's reader", "font", "weights")}
        return fingerprint(shaping, files)

    @cached_property
    def key(self) -> str:
        """All that a run depends on, but for its recipe and seed."""
        plan = self.stage.plan
        settings = plan.settings.train.model_dump(exclude={*SHAPES_NO_RUN, "pass_size"})
        priors = checksum(read_priors(list(self.priors.files(plan.data.train, plan.data.validation))))
        questions = [plan.questions[split] for split in ("train", "validation")]
        return fingerprint(settings, self.reader_name, questions, priors, package_hash())

    @cached_property
    def trainer(self) -> Trainer:
        plan = self.stage.plan
        memo = Memo(self.key, plan.folder / "cache")
        return Trainer(plan.settings.reader, self.data, self.priors.maps, memo, plan.settings.data.loaders)

    def path(self, name: str, recipe: Recipe, seed: int) -> Path:
        plan = self.stage.plan
        together = plan.settings.train.pass_size if recipe.couples_batch else None  # else it only saves memory
        ending = f"seed{seed}-{fingerprint(self.key, recipe.training_fields(), seed, together)}.safetensors"
        found = [path for stage in STAGES for path in (plan.folder / stage).glob(f"runs/*-{ending}")]
        return min(found, default=plan.folder / self.stage.stage / "runs" / f"{name}-{ending}")

    def turn_to_train(self, path: Path) -> AbstractContextManager:
        """Two workers may want one run, under two names. The processes of a group train it together."""
        lock = self.stage.plan.folder / "cache" / f"{path.stem.rpartition('-')[2]}.lock"
        return FileLock(lock) if process().num_processes == 1 else nullcontext()

    def train(self, recipe: Recipe, seed: int, path: Path) -> None:
        plan = self.stage.plan
        run = self.trainer.train(recipe, seed, plan.settings.train, path.with_suffix(".progress"))
        self.stage.log.counts["trained"] += 1
        refuse_edited_code()
        if process().is_main_process:
            documents = sorted({f"{example.dataset}/{example.document_id}" for example in self.data.train})
            notes = {"models": plan.models, "questions": len(self.data.train), "documents": documents}
            ended = {name: tensor.clone() for name, tensor in run.parts(trainable=True).state_dict().items()}
            for weights, target in ((run.halfway or ended, halfway_path(path)), (ended, path)):
                run.parts(trainable=True).load_state_dict(weights)
                save_run(run, target, plan.settings.reader, **notes)
            for ending in (".progress", ".losses"):
                path.with_suffix(ending).unlink(missing_ok=True)
        wait_for_everyone()

    def run(self, name: str, recipe: Recipe, seed: int, halfway: bool) -> Run:
        settings = self.stage.plan.settings
        cache = self.stage.plan.folder / "cache"
        self.stage.log.seeds.add(seed)
        assert settings.trains or recipe.training_fields() == settings.recipe.training_fields(), "only one run is given"
        if settings.run:
            return load_run(Path(settings.run), settings.reader, cache).evaluated_as(recipe)
        if settings.checkpoint:
            return load_authors_run(Path(settings.checkpoint), settings.reader, recipe, settings.train.head_width)
        with self.turn_to_train(self.path(name, recipe, seed)):
            path = self.path(name, recipe, seed)
            wanted = halfway_path(path) if halfway else path
            if load_if_sound(wanted) is None:
                self.train(recipe, seed, path)
        return load_run(self.stage.noted(wanted), settings.reader, cache).evaluated_as(recipe)


def halfway_path(run: Path) -> Path:
    return run.parent / "halfway" / f"halfway-{run.name}"
