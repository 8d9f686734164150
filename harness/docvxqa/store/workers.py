"""Jobs side by side. The small models cannot fill two threads, so each core gets a one-thread process of its own."""

import multiprocessing
import os
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

import torch
from docvxqa.store.processes import process, progress

Result = TypeVar("Result")
MOST_WORKERS = 8  # each takes up to a gigabyte
# Workers inherit the jobs by forking, so a job may be any function of a notebook, with all that it refers to.
_jobs: list[Callable[[], Any]] = []


def worker_count() -> int:
    """Forking is safe on Linux alone, and neither with a GPU nor in a group of processes."""
    may_fork = sys.platform == "linux" and not torch.cuda.is_available() and process().num_processes == 1
    return min(torch.get_num_threads(), MOST_WORKERS) if may_fork else 1


def start_worker() -> None:
    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    torch.set_num_threads(1)
    threading.Thread(target=end_with_parent, daemon=True).start()


def do_job(index: int) -> Any:
    return _jobs[index]()


def run_in_parallel(jobs: Sequence[Callable[[], Result]], label: str, workers: int) -> list[Result]:
    """The jobs' results, in order. Whatever else a job changes in memory stays in its worker."""
    if workers == 1 or not jobs:
        return [job() for job in progress(jobs, label)]
    _jobs[:] = jobs
    pool = ProcessPoolExecutor(min(workers, len(jobs)), multiprocessing.get_context("fork"), start_worker)
    try:
        with warnings.catch_warnings():  # a kernel has other threads, which serve its sockets and no worker needs
            warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
            results = pool.map(do_job, range(len(jobs)))
        return list(progress(results, label, total=len(jobs)))
    finally:
        pool.shutdown(cancel_futures=True)
        _jobs.clear()
