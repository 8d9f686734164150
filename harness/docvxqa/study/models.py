"""A stage's questions and models: the base reader, the priors and the trained runs."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from docvxqa.analysis.claims import STRESS_SET
from docvxqa.core.recipe import Recipe
from docvxqa.core.settings import ReaderSettings
from docvxqa.data.catalogue import Data
from docvxqa.experiment.priors import prior_lookup
from docvxqa.experiment.runs import Run
from docvxqa.models.loading import load_reader, load_smolvlm
from docvxqa.models.pixel_judge import PixelJudge
from docvxqa.recipes import wired
from docvxqa.study.caches import PriorCache, RunCache
from docvxqa.study.writing import StageFolder
from vxqa.example import Example
from vxqa.losses import PriorMaps
from vxqa.reader import Reader

SAMPLE = 20  # the first questions of each set, whose masks are stored in the rows


def first_of_each_set(examples: Sequence[Example], count: int | None) -> list[Example]:
    places = defaultdict[str, Iterator[int]](itertools.count)
    return [example for example in examples if count is None or next(places[example.dataset]) < count]


@dataclass
class StageModels(StageFolder):
    @cached_property
    def data(self) -> Data:
        """Less the training questions whose pages the `priors` stage could not read."""
        path = self.plan.folder / "priors" / "unreadable.csv"
        return self.plan.data.without(set(pd.read_csv(path).question) if path.exists() else ())

    @cached_property
    def untrained(self) -> Reader:
        return load_reader(self.settings.reader, self.plan.folder / "cache")

    @cached_property
    def second_judge(self) -> Reader:
        """Another model of the reader's kind."""
        settings = self.settings.reader.model_copy(update={"model": self.settings.fidelity.second_judge})
        return load_reader(settings, self.plan.folder / "cache")

    @cached_property
    def pixel_judge(self) -> PixelJudge:
        name = str(self.settings.fidelity.pixel_judge)
        settings = ReaderSettings(kind="smolvlm", model=name, max_answer_tokens=20, bf16="auto")  # type: ignore[arg-type]
        return PixelJudge.of(load_smolvlm(settings, self.plan.folder / "cache"))

    def base(self, recipe: Recipe | None = None) -> Reader:
        """The reader as it was before mask training."""
        return wired(self.untrained, recipe or self.settings.recipe)

    @cached_property
    def priors(self) -> PriorCache:
        return PriorCache(self)

    def make_priors(self) -> None:
        self.data = self.plan.data.without(self.priors.make())

    @property
    def prior_of(self) -> Callable[[Example], PriorMaps]:
        return prior_lookup(self.priors.maps, all_tokens=self.settings.recipe.all_query_tokens)

    def first_of_each_set(self, count: int | None, split: str = "test") -> list[Example]:
        return first_of_each_set(getattr(self.data, split), count)

    @cached_property
    def held_out(self) -> list[Example]:
        """The validation questions on which areas and cuts are chosen, and convergence is tested."""
        return [example for example in self.first_of_each_set(100, "validation") if example.dataset != STRESS_SET]

    @cached_property
    def sample(self) -> list[Example]:
        return self.first_of_each_set(SAMPLE)

    def with_true_evidence(self, count: int) -> list[Example]:
        """Test questions that have labelled boxes, perhaps more than the tables use, with their priors made."""
        examples = self.plan.labelled_questions(count)
        self.priors.add(examples)
        return examples

    @property
    def training_seeds(self) -> list[int]:
        return self.settings.seeds

    @cached_property
    def runs(self) -> RunCache:
        return RunCache(self, self.priors, self.data)

    def run(self, name: str, recipe: Recipe, seed: int, halfway: bool = False) -> Run:
        """The model for this recipe and seed: loaded if any stage has trained it, else trained now."""
        return self.runs.run(name, recipe, seed, halfway)
