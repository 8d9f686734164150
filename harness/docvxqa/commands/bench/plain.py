"""The baseline: the same sums through the library's plain calls, with eager attention and no shared work."""

from collections.abc import Sequence
from typing import Any

import torch
from docvxqa.experiment.runs import Run
from docvxqa.recipes import objective_of
from torch import Tensor
from transformers import Pix2StructForConditionalGeneration
from vxqa.losses import PriorMaps
from vxqa.pix2struct import Pix2StructReader
from vxqa.reader import Batch


def make_plain(run: Run, folder: str) -> Pix2StructReader:
    """Put the library's own model, as it loads it, in place of the run's."""
    reader = run.reader
    assert isinstance(reader, Pix2StructReader)
    model = Pix2StructForConditionalGeneration.from_pretrained(folder, attn_implementation="eager").to(reader.device)
    reader.model, reader.encoder, reader.decoder = model, model.encoder, model.decoder
    return reader


def full_pass(reader: Pix2StructReader, batch: Batch, labels: Tensor, mask: Tensor | None = None) -> Any:
    return reader.model(reader.inputs(batch, mask), batch.real.float(), labels=labels)


def mask_pass(reader: Pix2StructReader, run: Run, batch: Batch, labels: Tensor) -> Tensor:
    """Encodes the page once more, for the head's input alone."""
    real = batch.real.float()
    states = reader.encoder(reader.inputs(batch), real).last_hidden_state
    previous = reader.model._shift_right(labels)
    decoded = reader.decoder(
        previous, encoder_hidden_states=states, encoder_attention_mask=real, output_attentions=True
    )
    attention = reader.wiring.pool_attention(decoded.cross_attentions[-1], labels, decoded.logits)
    return run.head(reader.wiring.features(batch, states, attention)).squeeze(-1)


def labels_of(reader: Pix2StructReader, batch: Batch, answers: Sequence[str] = ()) -> Tensor:
    return reader.labels(answers or [example.gold for example in batch.examples])


def training_loss(reader: Pix2StructReader, run: Run, batch: Batch, priors: Sequence[PriorMaps]) -> Tensor:
    """Three encoder passes: the unmasked loss, the head's input, and the masked page."""
    objective, labels = objective_of(run.recipe), labels_of(reader, batch)
    unmasked = full_pass(reader, batch, labels).loss
    masks = mask_pass(reader, run, batch, labels).sigmoid()
    seen = objective.spare_header(masks, batch)
    answer_loss = full_pass(reader, batch, labels, seen).loss
    terms = objective.loss(masks, batch.grids, priors, answer_loss, objective.prior_weight, objective.minimality_weight)
    return terms["total"] + objective.unmasked_weight * unmasked


@torch.no_grad()
def masked_answer(reader: Pix2StructReader, batch: Batch, kept: Tensor) -> str:
    """At full length, erased patches and all."""
    inputs = reader.inputs(batch, (kept | batch.header).float())
    options = {"max_new_tokens": reader.max_answer_tokens, "do_sample": False, "use_cache": True}
    tokens = reader.model.generate(flattened_patches=inputs, attention_mask=batch.real.float(), **options)
    return reader.tokenizer.decode(tokens[0], skip_special_tokens=True)
