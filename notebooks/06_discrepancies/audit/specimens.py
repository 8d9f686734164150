"""What 2_mechanisms.ipynb shows each switch on: the small reader, and five generated invoices."""

import torch
from docvxqa.core.recipe import Recipe
from docvxqa.core.settings import ReaderSettings
from docvxqa.data.generated import generated_examples
from docvxqa.experiment.priors import prior_lookup
from docvxqa.experiment.runs import Run, new_run
from docvxqa.experiment.training import new_optimiser
from docvxqa.recipes import objective_of
from vxqa.step import training_losses
from vxqa.train import Schedule

EXAMPLES = generated_examples("invoices", "validation", 10)[::2]


def fresh(**switches: object) -> Run:
    """An untrained run of the `corrected` recipe, with these switches flipped."""
    return new_run(ReaderSettings(), Recipe().but(**switches), head_width=64, seed=0)


def losses(run: Run) -> dict[str, torch.Tensor]:
    priors = list(map(prior_lookup({}, "evidence"), EXAMPLES))
    return training_losses(run.reader, run.head, run.reader.prepare(EXAMPLES), priors, objective_of(run.recipe))


def optimiser_of(run: Run) -> torch.optim.Optimizer:
    return new_optimiser(run, Schedule(steps=1))
