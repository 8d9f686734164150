"""From settings and questions to a trained run. Stored runs are named after this module, with all that it imports."""

from dataclasses import dataclass, field
from pathlib import Path

from docvxqa.data.catalogue import Data
from docvxqa.priors.store import prior_lookup
from docvxqa.readers.pix2struct import Wiring
from docvxqa.recipes import Recipe
from docvxqa.runs import Run, new_run
from docvxqa.selecting import wiring_of
from docvxqa.settings import ReaderSettings, TrainSettings
from docvxqa.tensorfiles import Tensors
from docvxqa.training import train
from docvxqa.warm_start import WarmUpPages, warm_up, warm_up_pages


@dataclass
class Trainer:
    reader: ReaderSettings
    data: Data
    priors: Tensors
    cache: Path
    warm_pages: dict[tuple[Wiring, str], WarmUpPages] = field(default_factory=dict)  # the last ones, for the next seed

    def train(self, recipe: Recipe, seed: int, settings: TrainSettings, progress_file: Path) -> Run:
        run = new_run(self.reader, recipe, settings.head_width, seed, self.cache)
        prior_of = prior_lookup(self.priors, recipe.prior_source)
        if recipe.starts_warm:
            if (key := (wiring_of(recipe), recipe.prior_source)) not in self.warm_pages:
                self.warm_pages = {key: warm_up_pages(run.reader, self.data.train, prior_of)}
            warm_up(run.head, self.warm_pages[key], settings, seed)
        train(run, settings, self.data.train, self.data.validation, prior_of, progress_file)
        return run
