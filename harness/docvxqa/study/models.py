"""A stage's questions and models. A prior or a run is found if any stage has made it, and else made."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd
from docvxqa.core.recipe import Recipe
from docvxqa.core.settings import ReaderSettings
from docvxqa.data.catalogue import Data
from docvxqa.experiment.priors import Priors
from docvxqa.experiment.runs import Run, load_authors_run, load_run
from docvxqa.experiment.trainer import COPY, Trainer, moment_path
from docvxqa.models.finding import reads_queries_two_ways
from docvxqa.models.loading import load_reader, load_smolvlm
from docvxqa.models.page_notes import page_notes
from docvxqa.models.pixel_judge import PixelJudge
from docvxqa.recipes import wired
from docvxqa.store.files import locked
from docvxqa.store.processes import process
from docvxqa.store.tensors import load_if_sound
from docvxqa.study.stages import STAGES
from docvxqa.study.writing import StageFolder
from vxqa.example import Example
from vxqa.losses import PriorMaps
from vxqa.reader import Reader

SAMPLE = 20  # the first questions of each set, whose masks are stored in the rows
HELD_OUT = 200


def first_of_each_set(examples: Sequence[Example], count: int | None) -> list[Example]:
    places = defaultdict[str, Iterator[int]](itertools.count)
    return [example for example in examples if count is None or next(places[example.dataset]) < count]


@dataclass
class StageModels(StageFolder):
    retrievers: dict[bool, Priors] = field(default_factory=dict, kw_only=True)  # by how they read a query

    def priors(self, recipe: Recipe | None = None) -> Priors:
        """Split by split, so that more test questions leave the training priors as they are."""
        two_way = (recipe or self.settings.recipe).two_way_query and reads_queries_two_ways(self.settings.prior.model)
        if two_way not in self.retrievers:
            priors, data = Priors(self.settings.prior, self.plan.folder / "priors" / "maps", two_way), self.plan.data
            for examples in (data.train, data.validation, data.test):
                priors.add(examples, dispensable=examples is not data.test)
            self.retrievers[two_way] = priors
        return self.retrievers[two_way]

    def make_priors(self) -> None:
        priors = self.priors()
        for path in priors.paths:
            self.noted(path)
        self.save_table("unreadable", pd.DataFrame(priors.unreadable.items(), columns=["question", "why"]))
        notes = [f"Left out of training: {why}" for why in dict.fromkeys(priors.unreadable.values())]
        notes += page_notes(self.settings, [*self.data.train, *self.data.validation, *self.data.test])
        if notes:
            self.tell("\n".join(notes))

    @property
    def prior_of(self) -> Callable[[Example], PriorMaps]:
        return self.priors().lookup(all_tokens=self.settings.recipe.all_query_tokens)

    @cached_property
    def data(self) -> Data:
        """Less the training questions whose pages cannot be read."""
        return self.plan.data.without(self.priors().unreadable) if self.stage != "evaluate" else self.plan.data

    @cached_property
    def untrained(self) -> Reader:
        return load_reader(self.settings.reader, self.plan.cache)

    def base(self, recipe: Recipe | None = None) -> Reader:
        """The reader as it was before mask training."""
        return wired(self.untrained, recipe or self.settings.recipe)

    @cached_property
    def second_judge(self) -> Reader:
        """Another model of the reader's kind."""
        settings = self.settings.reader.model_copy(update={"model": self.settings.fidelity.second_judge})
        return load_reader(settings, self.plan.cache)

    @cached_property
    def pixel_judge(self) -> PixelJudge:
        name = str(self.settings.fidelity.pixel_judge)
        settings = ReaderSettings(kind="smolvlm", model=name, max_answer_tokens=20, bf16="auto")  # type: ignore[arg-type]
        return PixelJudge.of(load_smolvlm(settings, self.plan.cache))

    def first_of_each_set(self, count: int | None, split: str = "test") -> list[Example]:
        return first_of_each_set(getattr(self.data, split), count)

    @cached_property
    def held_out(self) -> list[Example]:
        """The validation questions on which areas and cuts are chosen, and convergence is tested."""
        return self.first_of_each_set(HELD_OUT, "validation")

    @cached_property
    def sample(self) -> list[Example]:
        return self.first_of_each_set(SAMPLE)

    def with_true_evidence(self, count: int) -> list[Example]:
        """Test questions that have labelled boxes, perhaps more than the tables use, with their priors made."""
        examples = self.plan.labelled_questions(count)
        self.priors().add(examples)
        return examples

    @property
    def training_seeds(self) -> list[int]:
        return self.settings.seeds

    @cached_property
    def trainer(self) -> Trainer:
        plan, data = self.plan, self.data
        return Trainer(
            self.settings, plan.models, data.train, data.validation, self.priors, plan.study_code, plan.cache
        )

    def run(self, name: str, recipe: Recipe, seed: int, moment: str = "best") -> Run:
        """The model for this recipe and seed, with its `best` weights, its `halfway` ones or its `last`."""
        settings = self.settings
        self.log.seeds.add(seed)
        assert settings.trains or recipe.training_fields() == settings.recipe.training_fields(), "only one run is given"
        if settings.checkpoint:
            return load_authors_run(Path(settings.checkpoint), settings.reader, recipe, settings.train.head_width)
        path = Path(settings.run) if settings.run else self.noted(self.trained(name, recipe, seed, moment))
        return load_run(path, settings.reader, self.plan.cache, recipe.head).evaluated_as(recipe)

    def copy_of_prior(self, seed: int) -> Run:
        """The paper's head on the base model, taught nothing but to draw the prior."""
        recipe = self.settings.recipe.but(head=None, minimality=None)
        path = self.noted(self.trained(COPY, recipe, seed, copies=True))
        return load_run(path, self.settings.reader, self.plan.cache).evaluated_as(recipe)

    def trained(self, label: str, recipe: Recipe, seed: int, moment: str = "best", copies: bool = False) -> Path:
        name = self.trainer.name(recipe, seed, copies)
        ending = f"seed{seed}-{name}.safetensors"
        # Two workers may want one run, under two labels. The processes of a group train it together.
        with locked(self.plan.cache / f"{name}.lock") if process().num_processes == 1 else nullcontext():
            found = [path for stage in STAGES for path in (self.plan.folder / stage).glob(f"runs/*-{ending}")]
            path = min(found, default=self.plan.folder / self.stage / "runs" / f"{label}-{ending}")
            if load_if_sound(moment_path(path, moment)) is None:
                self.trainer.train(recipe, seed, copies, path)
                self.log.counts["trained"] += 1
        return moment_path(path, moment)
