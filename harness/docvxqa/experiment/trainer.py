"""From settings and questions to a trained run."""

from dataclasses import dataclass, field
from pathlib import Path

from docvxqa.core.recipe import Recipe
from docvxqa.core.settings import ReaderSettings, TrainSettings
from docvxqa.data.catalogue import Data
from docvxqa.experiment.priors import prior_lookup
from docvxqa.experiment.runs import Run, new_run
from docvxqa.experiment.training import train, training_reader
from docvxqa.experiment.warm_start import WarmUpPages, warm_up, warm_up_pages
from docvxqa.store.memo import Memo
from docvxqa.store.tensors import Tensors


@dataclass
class Trainer:
    reader: ReaderSettings
    data: Data
    priors: Tensors
    memo: Memo  # named after all that training depends on
    loaders: int = 0
    warm_pages: dict[tuple, WarmUpPages] = field(default_factory=dict)  # the last ones, for the next seed

    def warm_head(self, run: Run, settings: TrainSettings) -> Tensors:
        """Arms that differ only in what follows the warm start share it."""
        recipe = run.recipe
        key = (
            recipe.prior_source,
            recipe.all_query_tokens,
            recipe.masked_positions,
            recipe.padded_labels,
            recipe.slot_batchnorm,
            recipe.lower_case,
        )

        def warmed(_: object) -> list[Tensors]:
            if key not in self.warm_pages:
                prior_of = prior_lookup(self.priors, recipe.prior_source, recipe.all_query_tokens)
                self.warm_pages = {key: warm_up_pages(training_reader(run), self.data.train, prior_of)}
            warm_up(run.head, self.warm_pages[key], settings, run.seed)
            return [run.head.state_dict()]

        return self.memo.many(warmed, [self.memo.key({}, repr(key), str(run.seed), str(settings.warm_steps))])[0]

    def train(self, recipe: Recipe, seed: int, settings: TrainSettings, progress_file: Path) -> Run:
        run = new_run(self.reader, recipe, settings.head_width, seed, self.memo.folder)
        if recipe.starts_warm:
            run.head.load_state_dict(self.warm_head(run, settings))
        if recipe.warm_only:
            return run
        prior_of = prior_lookup(self.priors, recipe.prior_source, recipe.all_query_tokens)
        train(run, settings, self.data.train, self.data.validation, prior_of, progress_file, self.loaders)
        return run
