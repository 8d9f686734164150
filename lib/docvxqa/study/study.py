"""What a notebook holds: its settings, questions and models, and a place for its results."""

import os
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import pandas as pd
import torch
from docvxqa.analysis.paper import beside_paper, read_paper_values
from docvxqa.core.errors import StudyError
from docvxqa.core.example import Example
from docvxqa.core.folders import find_root
from docvxqa.core.reader import Batch, Reader
from docvxqa.core.recipe import Recipe
from docvxqa.core.settings import BASELINES, SHAPES_NO_RUN, Settings
from docvxqa.data.catalogue import Data, load_data
from docvxqa.experiment.evaluation import Measure, Selection, evaluate_batch
from docvxqa.experiment.explainers import Explainer, baseline, can_give
from docvxqa.experiment.own_explainers import own_explainer
from docvxqa.experiment.prefetching import prefetched
from docvxqa.experiment.priors import Pages, make_priors, prior_files, prior_lookup, read_priors
from docvxqa.experiment.runs import Run, load_authors_run, load_run, save_run
from docvxqa.experiment.trainer import Trainer
from docvxqa.experiment.training import mean_losses, pass_size
from docvxqa.method.losses import PriorMaps
from docvxqa.models.finding import is_small
from docvxqa.models.loading import load_reader
from docvxqa.recipes.selecting import rules_of, wired
from docvxqa.show.pictures import gallery, one_per_set
from docvxqa.store.files import fingerprint
from docvxqa.store.memo import Memo, forgetting
from docvxqa.store.processes import chunks, my_share, process, progress
from docvxqa.store.profiles import load_settings
from docvxqa.store.rows import is_sound, read_rows, write_rows
from docvxqa.store.sources import imports_of, source_hash
from docvxqa.store.tensors import Tensors, checksum, load_if_sound, load_tensors
from docvxqa.store.workers import side_by_side, worker_count
from docvxqa.study.labels import describe_setup
from docvxqa.study.plan import PARTS, RUNNING_STAGE, Plan
from docvxqa.study.stages import STAGES
from docvxqa.study.writing import StageFolder
from IPython.display import Image, Markdown

BATCHES_PER_PART = 10
TIMED = 8  # questions
SAMPLE = 20  # the first questions of each set, whose masks are stored in the rows
Result = TypeVar("Result")


@dataclass
class Study(StageFolder):
    by_hand: bool = False  # then it may run code that is in no file, so it never trusts rows from before
    overrides: Sequence[str] = ()
    unmasked_answers: WeakKeyDictionary[Reader, dict[tuple, list[str]]] = field(default_factory=WeakKeyDictionary)

    @property
    def settings(self) -> Settings:
        return self.plan.settings

    @cached_property
    def data(self) -> Data:
        """Less the training questions whose pages the `priors` stage could not read."""
        path = self.plan.folder / "priors" / "unreadable.csv"
        return self.plan.data.without(set(pd.read_csv(path).question) if path.exists() else ())

    @property
    def setup(self) -> Markdown:
        return self.setup_for(self.data.test)

    def setup_for(self, examples: Sequence[Example]) -> Markdown:
        return Markdown(describe_setup(self.plan, examples, STAGES[self.stage].training))

    @cached_property
    def key(self) -> str:
        return self.plan.key(STAGES[self.stage])

    @cached_property
    def paper(self) -> pd.DataFrame:
        return read_paper_values(self.plan.root)

    def beside_paper(self, table: pd.DataFrame, number: int) -> pd.DataFrame:
        return beside_paper(table, self.paper, number)

    @property
    def headline(self) -> Selection:
        return Selection(threshold=self.settings.evaluate.threshold, k=self.settings.evaluate.k)

    def show_masks(self, arms: Mapping[str, tuple[Explainer, Selection, Reader]]) -> Image:
        """Each arm's mask on the first test pages, with what its judge answers from it."""
        return self.show("pages", gallery(one_per_set(self.data.test), arms, rules_of(self.settings.recipe)))

    def side_by_side(self, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
        """Each job's result. With a light reader, the jobs share out the cores. No two should train one run."""

        def reporting(job: Callable[[], Result]) -> tuple[Result, set[Path], set[int]]:
            return job(), self.used, self.seeds

        workers = worker_count() if is_small(self.settings.reader) or self.settings.reader.kind == "words" else 1
        _ = self.key, self.training_key, self.priors  # once, and not in every worker
        reports = side_by_side([partial(reporting, job) for job in jobs], self.stage, workers)
        for _, used, seeds in reports:
            self.used, self.seeds = self.used | used, self.seeds | seeds
        return [result for result, _, _ in reports]

    @cached_property
    def untrained(self) -> Reader:
        return load_reader(self.settings.reader, self.plan.folder / "cache")

    def base(self, recipe: Recipe | None = None) -> Reader:
        """The reader as it was before mask training."""
        return wired(self.untrained, recipe or self.settings.recipe)

    def prior_files(self, *splits: Sequence[Example]) -> dict[Path, Pages]:
        """Split by split, so that more test questions leave the training priors, and the runs, as they are."""
        folder = self.plan.folder / "priors" / "maps"
        splits = splits or (self.plan.data.train, self.plan.data.validation, self.plan.data.test)
        return {
            path: pages for split in splits for path, pages in prior_files(self.settings.prior, split, folder).items()
        }

    def make_priors(self) -> None:
        make_priors(
            self.settings.prior, files := self.prior_files(), {*self.plan.data.train, *self.plan.data.validation}
        )
        self.used.update(files)
        unreadable = {key: why for path in files for key, why in load_tensors(path)[1]["unreadable"].items()}
        self.save_table("unreadable", pd.DataFrame(unreadable.items(), columns=["question", "why"]))
        self.data = self.plan.data.without(unreadable)

    @cached_property
    def priors(self) -> Tensors:
        return read_priors(list(self.prior_files()))

    @property
    def prior_of(self) -> Callable[[Example], PriorMaps]:
        return prior_lookup(self.priors)

    def first_of_each_set(self, count: int | None) -> list[Example]:
        return [e for name in self.settings.data.sets for e in [e for e in self.data.test if e.dataset == name][:count]]

    @cached_property
    def sample(self) -> list[Example]:
        return self.first_of_each_set(SAMPLE)

    def with_true_evidence(self, count: int) -> list[Example]:
        """Test questions that have labelled boxes, perhaps more than the tables use, with their priors made."""
        sets = {name: sizes.model_copy(update={"test": count}) for name, sizes in self.settings.data.sets.items()}
        data = load_data(self.settings.data.model_copy(update={"sets": sets}), training=bool(self.data.train))
        examples = [example for example in data.test if example.answer_boxes]
        make_priors(self.settings.prior, files := self.prior_files(examples))
        self.priors.update(read_priors(list(files)))
        return examples

    @cached_property
    def training_key(self) -> str:
        """All that a run depends on, but for its recipe and seed."""
        settings = self.settings.model_dump(include={"reader", "train"}, exclude={"train": SHAPES_NO_RUN})
        priors = checksum(read_priors(list(self.prior_files(self.plan.data.train, self.plan.data.validation))))
        questions = [self.plan.questions[split] for split in ("train", "validation")]
        code = imports_of(Trainer.__module__, self.settings.reader.kind, *self.settings.data.sets)
        return fingerprint(settings, self.plan.models, questions, priors, source_hash(code, self.plan.root))

    @property
    def training_seeds(self) -> list[int]:
        return self.settings.seeds

    @cached_property
    def trainer(self) -> Trainer:
        memo = Memo(self.training_key, self.plan.folder / "cache")
        return Trainer(self.settings.reader, self.data, self.priors, memo, self.settings.data.loaders)

    def rivals(self) -> dict[str, Explainer]:
        """The paper's baselines that this reader can give, then today's rivals and the user's own explainers."""
        base, functions = self.base(), self.settings.evaluate.functions
        built_in = {name: baseline(name, base, self.prior_of) for name in BASELINES if can_give(base, name)}
        return built_in | {name: replace(own_explainer(f, base), method=name) for name, f in functions.items()}

    def seconds_per_question(self, explainer: Explainer) -> float:
        """On a few test questions, with no pass remembered."""
        batch, started = (
            self.base().prepare(self.data.test[-min(TIMED, self.settings.evaluate.batch_size) :]),
            time.perf_counter(),
        )
        with forgetting():
            explainer.maps(batch)
        return (time.perf_counter() - started) / len(batch.examples)

    def run(self, name: str, recipe: Recipe, seed: int, twice_as_long: bool = False) -> Run:
        """The model for this recipe and seed: loaded if any stage has trained it, else trained now."""
        settings, cache = self.settings, self.plan.folder / "cache"
        self.seeds.add(seed)
        assert settings.trains or recipe.training_fields() == settings.recipe.training_fields(), "only one run is given"
        if settings.run:
            return replace(load_run(Path(settings.run), settings.reader, cache), recipe=recipe)
        if settings.checkpoint:
            return load_authors_run(Path(settings.checkpoint), settings.reader, recipe, settings.train.head_width)
        ending = f"seed{seed}-{fingerprint(self.training_key, recipe.training_fields(), seed, twice_as_long)}"
        found = [path for stage in STAGES for path in (self.plan.folder / stage).glob(f"runs/*-{ending}.safetensors")]
        path = min(found, default=self.folder / "runs" / f"{name}-{ending}.safetensors")
        if load_if_sound(path) is None:
            training = settings.train.twice_as_long() if twice_as_long else settings.train
            run = self.trainer.train(recipe, seed, training, path.with_suffix(".progress"))
            if process().is_main_process:
                documents = sorted({f"{example.dataset}/{example.document_id}" for example in self.data.train})
                notes = {"models": self.plan.models, "questions": len(self.data.train), "documents": documents}
                save_run(run, path, settings.reader, **notes)
                for ending in (".progress", ".losses"):
                    path.with_suffix(ending).unlink(missing_ok=True)
            del run
            process().wait_for_everyone()
        self.used.add(path)
        return replace(load_run(path, settings.reader, cache), recipe=recipe)  # which may be evaluated another way

    def validation_loss(self, run: Run, examples: Sequence[Example]) -> float:
        with torch.no_grad():
            prior_of = prior_lookup(self.priors, run.recipe.prior_source)
            return mean_losses(run, examples, prior_of, pass_size(run, self.settings.train))["total"]

    def answer_unmasked(self, judge: Reader, batch: Batch) -> list[str]:
        """Remembered by the whole batch, since rounding may depend on a page's neighbours in it."""
        known = self.unmasked_answers.setdefault(judge, {})
        if (key := tuple(batch.examples)) not in known:
            known[key] = judge.answer(batch)
        return known[key]

    def evaluate(
        self,
        explainer: Explainer,
        base: Sequence[Selection] = (),
        trained: Sequence[Selection] = (),
        unjudged: Sequence[Selection] = (),
        run: Run | None = None,
        examples: Sequence[Example] | None = None,
        measure: Measure | None = None,
        **tags: Any,
    ) -> pd.DataFrame:
        """Rows for the selections that the `base` and the `trained` model judge. Tags tell arms apart.

        The work is shared among processes and saved in parts, so that it continues where it stopped.
        """
        recipe, size = run.recipe if run else self.settings.recipe, self.settings.evaluate.batch_size
        reader, rules = run.reader if run else self.base(), rules_of(recipe)
        asked = {"base": base, "trained": trained, "none": unjudged}
        judges = {"base": self.base(recipe) if base else None, "trained": reader, "none": None}
        trials = {name: (judges[name], selections) for name, selections in asked.items() if selections}
        arm = [self.key, explainer.method, explainer.seed, recipe.model_dump(), tags, repr(asked), bool(measure)]
        parts = chunks(self.data.test if examples is None else examples, size * BATCHES_PER_PART)
        paths = [self.folder / PARTS / f"{fingerprint(arm, [e.key for e in part])}.parquet" for part in parts]
        options = (
            explainer,
            trials,
            rules,
            self.settings.evaluate.masks_per_pass,
            measure,
            self.answer_unmasked,
            reader,
        )
        label = " ".join([explainer.method, *map(str, tags.values())])
        for path, part in progress(my_share(list(zip(paths, parts, strict=True))), label):
            if self.by_hand or not is_sound(path):
                turns = [[batch] for batch in chunks(part, size)]
                ahead = prefetched(reader, range(len(turns)), turns.__getitem__, self.settings.data.loaders)
                batches = progress(ahead, "questions", total=len(turns))
                rows = pd.DataFrame([row for (batch,) in batches for row in evaluate_batch(batch, *options)])
                in_sample = (rows.dataset + "/" + rows.question_id).isin([example.key for example in self.sample])
                write_rows(path, rows.assign(kept=rows.kept.where(in_sample, "")))
        process().wait_for_everyone()
        found = pd.concat(map(read_rows, paths), ignore_index=True)
        return found.assign(setting="".join(f"{key}={value} " for key, value in tags.items()) + found.setting, **tags)

    @property
    def sources(self) -> list[str]:
        """The stages that this one reads."""
        return self.plan.sources(STAGES[self.stage])

    def needs(self, *stages: str) -> StudyError:
        variables = {"PROFILE": self.settings.profile, "OUT": str(self.plan.out), "SET": shlex.join(self.overrides)}
        given = [f"{name}={shlex.quote(value.replace('$', '$$'))}" for name, value in variables.items() if value]
        command = " ".join(["make", *stages, *given])
        return StudyError(f"This notebook reads results that are missing or stale. In {self.plan.root}, run: {command}")

    def read_rows(self, stage: str) -> pd.DataFrame:
        if not (path := self.plan.folder / stage / "rows.parquet").exists():
            raise self.needs(stage)
        return read_rows(path)


def open_study(stage: str, profile: str, overrides: Sequence[str], out: str) -> Study:
    """Relative paths count from the study's folder, wherever the notebook was started."""
    root = find_root()
    os.chdir(root)
    plan, running = Plan(load_settings(profile, overrides), root, Path(out)), os.environ.get(RUNNING_STAGE)
    study = Study(plan, running or stage, by_hand=not running, overrides=overrides)
    if study.by_hand and (stale := [name for name in plan.sources(STAGES[stage]) if not plan.is_current(STAGES[name])]):
        raise study.needs(*stale)
    return study
