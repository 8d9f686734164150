"""Several processes, through accelerate. Each runs the same notebook and takes its share of the slow loops.

torch and accelerate take seconds to import, so they wait until they are needed.
"""

import multiprocessing
import os
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from functools import cache
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeVar

from docvxqa.core.errors import StudyError, first_line
from tqdm import tqdm

if TYPE_CHECKING:
    from torch import Tensor

Item = TypeVar("Item")
PATIENCE = 600  # seconds
launching = ContextVar("launching", default=False)


@contextmanager
def as_launcher() -> Iterator[None]:
    """The launcher joins no group of processes and takes no GPU, because the kernel that it starts does both."""
    token = launching.set(True)
    try:
        yield
    finally:
        launching.reset(token)


@contextmanager
def telling_if_long(what: str) -> Iterator[None]:
    def tell() -> None:
        while not done.wait(PATIENCE):
            print(f"Process {os.environ.get('RANK', 0)} is still waiting for {what}.", file=sys.__stderr__, flush=True)

    done = threading.Event()
    threading.Thread(target=tell, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def check_device(device: Any) -> None:
    """torch calls a card available even if it has no kernels for it."""
    import torch

    try:
        torch.ones(2, device=device).sum().item()
    except RuntimeError as error:
        raise StudyError(
            f"This torch cannot compute on {device} ({first_line(error)}). Install a build for that card, as "
            "docs/full-scale.md says, or set CUDA_VISIBLE_DEVICES to nothing for the CPU."
        ) from error


@cache
def group() -> Any:
    """Shares are uneven, so one process may wait long for another."""
    import torch
    from accelerate import PartialState

    with telling_if_long("the others to start"):
        state = PartialState(cpu=not torch.cuda.is_available(), timeout=timedelta(hours=24))
    check_device(state.device)
    return state


def process() -> Any:
    if launching.get():
        return SimpleNamespace(device="cpu", num_processes=1, process_index=0, is_main_process=True)
    return group()


def wait_for_everyone() -> None:
    if process().num_processes > 1:
        with telling_if_long("the others to finish their shares"):
            process().wait_for_everyone()


def my_share(items: Sequence[Item]) -> Sequence[Item]:
    return items[process().process_index :: process().num_processes]


def gathered(items: list[Item]) -> list[Item]:
    """Those of all processes."""
    from accelerate.utils import gather_object

    wait_for_everyone()
    return gather_object(items) if process().num_processes > 1 else items


def average_across_processes(tensors: list["Tensor"]) -> None:
    if process().num_processes > 1:
        import torch
        from accelerate.utils import reduce

        mean = reduce(torch.cat([tensor.flatten() for tensor in tensors]), "sum") / process().num_processes
        for tensor, part in zip(tensors, mean.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(part.view_as(tensor))


def from_first_process(tensor: "Tensor") -> "Tensor":
    from accelerate.utils import broadcast

    return broadcast(tensor) if process().num_processes > 1 else tensor


def progress(items: Iterable[Item], label: str, **options: Any) -> Iterable[Item]:
    """A bar on the process's own stderr: it shows in the terminal, and stays out of the executed notebook."""
    interval = 0.2 if sys.__stderr__ and sys.__stderr__.isatty() else 30
    silent = not process().is_main_process or multiprocessing.parent_process() is not None
    return tqdm(
        items, label, file=sys.__stderr__, leave=False, delay=2, mininterval=interval, disable=silent, **options
    )


def chunks(items: Sequence[Item], size: int) -> list[list[Item]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]
