"""From settings and questions to a trained run. Stored runs are named after this module, with all that it imports."""

from dataclasses import dataclass, field
from pathlib import Path

from docvxqa.core.recipe import Recipe
from docvxqa.core.settings import ReaderSettings, TrainSettings
from docvxqa.data.catalogue import Data
from docvxqa.experiment.priors import prior_lookup
from docvxqa.experiment.runs import Run, new_run
from docvxqa.experiment.training import train
from docvxqa.experiment.warm_start import WarmUpPages, warm_up, warm_up_pages
from docvxqa.recipes.selecting import wiring_of
from docvxqa.store.tensors import Tensors


@dataclass
class Trainer:
    reader: ReaderSettings
    data: Data
    priors: Tensors
    cache: Path
    warm_pages: dict[tuple, WarmUpPages] = field(default_factory=dict)  # the last ones, for the next seed

    def train(self, recipe: Recipe, seed: int, settings: TrainSettings, progress_file: Path) -> Run:
        run = new_run(self.reader, recipe, settings.head_width, seed, self.cache)
        prior_of = prior_lookup(self.priors, recipe.prior_source)
        if recipe.starts_warm:
            if (key := (wiring_of(recipe), recipe.prior_source)) not in self.warm_pages:
                self.warm_pages = {key: warm_up_pages(run.reader, self.data.train, prior_of)}
            warm_up(run.head, self.warm_pages[key], settings, seed)
        train(run, settings, self.data.train, self.data.validation, prior_of, progress_file)
        return run
