"""Asks each thing once. An answer is named by the judge's weights and code, the page, the question and the mask."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xxhash
from docvxqa.data.fingerprints import examples_fingerprint
from docvxqa.experiment.context_cite import answer_losses
from docvxqa.models.pixel_judge import PixelJudge
from docvxqa.models.smolvlm import SmolVLMReader
from docvxqa.models.words import WordReader
from docvxqa.store.answers import answers_in
from docvxqa.store.code import code_hash
from docvxqa.store.files import fingerprint
from docvxqa.store.memo import remembering
from docvxqa.store.tensors import quick_hash
from vxqa.evaluate import answer_masked
from vxqa.pix2struct import Pix2StructReader
from vxqa.postprocess import Kept
from vxqa.reader import Batch

OUR_JUDGES = (Pix2StructReader, WordReader, SmolVLMReader, PixelJudge)


def judge_name(judge: Any) -> str | None:
    """None for a judge that runs code of the user's, since nobody can tell all that such code reads."""
    steps = [step for step in vars(judge.wiring).values() if step] if hasattr(judge, "wiring") else []
    is_rewired = any(not getattr(step, "__module__", "builtins").startswith(("vxqa.", "builtins")) for step in steps)
    if type(judge) not in OUR_JUDGES or is_rewired:
        return None
    options = {name: value for name, value in vars(judge).items() if isinstance(value, int | str)}
    about = [type(judge).__name__, options, [step.__name__ for step in steps], judge.device.type]
    return fingerprint(quick_hash(judge.model.state_dict().values()), about, code_hash(__name__))


def page_name(batch: Batch, index: int) -> str:
    return f"{examples_fingerprint([batch.examples[index]])} {batch.grids[index]} {quick_hash([batch.pixels[index]])}"


def key_of(name: str, mask: np.ndarray) -> str:
    return xxhash.xxh3_128_hexdigest(name.encode() + mask.tobytes())


@dataclass
class Judging:
    folder: Path
    models: object  # their files, for what is no weight, such as a vocabulary
    cache_key: str | None = None  # with which a user vouches for a model of their own
    counts: Counter[str] = field(default_factory=Counter)

    def name_of(self, judge: Any) -> str | None:
        if self.cache_key and type(judge) not in OUR_JUDGES:
            weights = quick_hash([*judge.encoder.state_dict().values(), *judge.decoder.state_dict().values()])
            return fingerprint(self.cache_key, weights, code_hash(__name__))
        return judge_name(judge)

    def remembered(self, judge: Any, keys: Sequence[str], ask: Callable[[list[int]], list]) -> list:
        def counted(places: list[int]) -> list:
            self.counts["asked"] += len(places)
            return ask(places)

        name = self.name_of(judge) if remembering.get() else None
        if name is None:
            return counted(list(range(len(keys))))
        return answers_in(self.folder / fingerprint(name, self.models)).get(keys, counted)

    def answers(self, judge: Any, batch: Batch, masks: Sequence[tuple[int, Kept]], per_pass: int) -> list[str]:
        """As `answer_masked`."""
        pages = [page_name(batch, index) for index in range(len(batch.examples))]
        keys = [key_of(pages[index], batch.grids[index].page(kept)) for index, kept in masks]
        return self.remembered(judge, keys, lambda new: answer_masked(judge, batch, [masks[i] for i in new], per_pass))

    def losses(self, judge: Any, batch: Batch, index: int, answer: str, pages: torch.Tensor) -> torch.Tensor:
        """As `answer_losses`."""
        name = f"{page_name(batch, index)} {answer!r}"
        keys = [key_of(name, page) for page in pages.float().cpu().numpy()]
        found = self.remembered(
            judge, keys, lambda new: answer_losses(judge, batch, index, answer, pages[new]).tolist()
        )
        return torch.tensor(found, device=pages.device)
