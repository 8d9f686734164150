"""A head that only copies the prior, for Table 2's extra row. It learns on features that are computed once.

It uses cross-entropy on the logits, which keeps its gradient where the sigmoid saturates and the MSE's is gone.
"""

from collections.abc import Sequence

import numpy as np
import torch
from docvxqa.core.settings import TrainSettings
from docvxqa.experiment.runs import Run
from docvxqa.experiment.training import training_reader
from docvxqa.store.processes import average_across_processes, chunks, progress
from torch import Tensor, nn
from vxqa.example import Example
from vxqa.train import PriorOf

BATCH_SIZE = 8
FEATURE_BYTES = 2**30  # as many training questions are kept as fit in this


@torch.no_grad()
def lessons(run: Run, examples: Sequence[Example], prior_of: PriorOf) -> list[Tensor]:
    """For each question and slot: the features, the prior, and whether the slot is on the page."""
    reader = training_reader(run)
    count = max(1, FEATURE_BYTES // (4 * reader.slots * reader.feature_size))
    chosen = [examples[i] for i in np.random.default_rng(0).permutation(len(examples))[:count]]
    features, priors, on_page = [], [], []
    for part in progress(chunks(chosen, BATCH_SIZE), "features"):
        batch = reader.prepare(part)
        features.append(reader.look(batch, [example.gold for example in part]).features.cpu())
        on_page.append((batch.real & ~batch.header).float().cpu())
        priors += [g.to_slots(prior_of(e).on(g), batch.real.shape[1]) for e, g in zip(part, batch.grids, strict=True)]
    return [torch.cat(features), torch.from_numpy(np.stack(priors)).float(), torch.cat(on_page)]


def copy_prior(run: Run, settings: TrainSettings, examples: Sequence[Example], prior_of: PriorOf) -> None:
    head, pages = run.head.train(), lessons(run, examples, prior_of)
    optimiser = torch.optim.AdamW(head.parameters(), fused=True)
    draws = np.random.default_rng(run.seed).integers(len(pages[0]), size=(settings.warm_steps, BATCH_SIZE))
    for step, drawn in enumerate(torch.from_numpy(draws)):
        optimiser.param_groups[0]["lr"] = settings.warm_lr * (1 - step / settings.warm_steps)
        features, priors, on_page = (part[drawn].to(run.reader.device) for part in pages)
        nn.functional.binary_cross_entropy_with_logits(head(features).squeeze(-1), priors, on_page).backward()
        optimiser.step()
        optimiser.zero_grad()
    head.eval()
    average_across_processes([weight.data for weight in head.parameters()])  # each GPU may have rounded its own way
