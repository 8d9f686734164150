"""Splits and samples by document. Both depend on ids alone, so they survive reordered or filtered copies."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest

from vxqa.example import Example, Split

Splits = dict[Split, list[Example]]
HELD_OUT = 0.1  # of the documents, for choosing checkpoints and settings


def unit_hash(name: str) -> float:
    """A fixed number in [0, 1) that looks random."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:6]) / 2**48


def hold_out(training: Sequence[Example], test: Sequence[Example]) -> Splits:
    """Take validation documents out of `training`, and drop any document that is also tested on."""
    tested = {example.document_id for example in test}
    splits: Splits = {"train": [], "validation": [], "test": list(test)}
    for example in training:
        if example.document_id not in tested:
            splits["validation" if unit_hash(example.document_id) >= 1 - HELD_OUT else "train"].append(example)
    return splits


def official_splits(training: Sequence[Example], test: Sequence[Example], validation: int) -> Splits:
    """All of `training` is used, even where it shares a document with `test`. The validation questions go by page."""
    count = min(validation, len(training) // 2)  # a small copy keeps something to train on
    held_out = set(sorted(training, key=lambda e: (unit_hash(e.page_id), e.question_id))[:count])
    return {
        "train": [example for example in training if example not in held_out],
        "validation": [example for example in training if example in held_out],
        "test": list(test),
    }


def split_in_three(examples: Sequence[Example]) -> Splits:
    """For one labelled file: half of its documents are tested on, and the rest trained on or held out."""
    return hold_out(examples, [example for example in examples if unit_hash(example.document_id) < 0.5])


def sample(examples: Sequence[Example], count: int | None, per_document: int | None) -> list[Example]:
    """One question from each document in turn, so that a larger sample starts with the smaller one."""
    documents = defaultdict(list)
    for example in sorted(examples, key=lambda example: unit_hash(example.question_id)):
        documents[example.document_id].append(example)
    turns = zip_longest(*(documents[name][:per_document] for name in sorted(documents, key=unit_hash)))
    return [example for turn in turns for example in turn if example is not None][:count]


def sample_in_runs(examples: Sequence[Example], count: int | None, length: int) -> list[Example]:
    """Whole batches of a loader that reads the file in order. A short one comes last, as it does there."""
    runs = [examples[start : start + length] for start in range(0, len(examples), length)]
    runs.sort(key=lambda run: (-len(run), unit_hash(run[0].question_id)))
    return [example for run in runs for example in run][:count]
