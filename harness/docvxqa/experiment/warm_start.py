"""The warm start: the head learns the prior alone, on features that are computed once. The paper has no such step.

It uses cross-entropy on the logits, which keeps its gradient where the sigmoid saturates and the MSE's is gone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from docvxqa.core.settings import TrainSettings
from docvxqa.store.processes import average_across_processes, chunks, progress
from jaxtyping import Bool, Float
from torch import Tensor, nn
from vxqa.example import Example
from vxqa.losses import PriorMaps
from vxqa.reader import Reader

BATCH_SIZE = 8
FEATURE_BYTES = 2**30  # as many training questions are kept as fit in this


@dataclass(frozen=True)
class WarmUpPages:
    features: Float[Tensor, "questions slots features"]
    priors: Float[Tensor, "questions slots"]
    on_page: Bool[Tensor, "questions slots"]


@torch.no_grad()
def warm_up_pages(reader: Reader, examples: Sequence[Example], prior_of: Callable[[Example], PriorMaps]) -> WarmUpPages:
    count = max(1, FEATURE_BYTES // (4 * reader.slots * reader.feature_size))
    chosen = [examples[i] for i in np.random.default_rng(0).permutation(len(examples))[:count]]
    features, priors, on_page = [], [], []
    for part in progress(chunks(chosen, BATCH_SIZE), "warm start"):
        batch = reader.prepare(part)
        features.append(reader.look(batch, [example.gold for example in part]).features.cpu())
        on_page.append((batch.real & ~batch.header).cpu())
        priors += [g.to_slots(prior_of(e).on(g), batch.real.shape[1]) for e, g in zip(part, batch.grids, strict=True)]
    return WarmUpPages(torch.cat(features), torch.from_numpy(np.stack(priors)).float(), torch.cat(on_page))


def warm_up(head: nn.Module, pages: WarmUpPages, settings: TrainSettings, seed: int) -> None:
    optimiser, device = torch.optim.AdamW(head.parameters(), fused=True), next(head.parameters()).device
    draws = np.random.default_rng(seed).integers(len(pages.features), size=(settings.warm_steps, BATCH_SIZE))
    head.train()
    for step, drawn in enumerate(torch.from_numpy(draws)):
        optimiser.param_groups[0]["lr"] = settings.warm_lr * (1 - step / settings.warm_steps)
        features, priors, on_page = (part[drawn].to(device) for part in vars(pages).values())
        nn.functional.binary_cross_entropy_with_logits(head(features).squeeze(-1), priors, on_page.float()).backward()
        optimiser.step()
        optimiser.zero_grad()
    head.eval()
    average_across_processes([weight.data for weight in head.parameters()])  # each GPU may have rounded its own way
