"""One Jupyter kernel for a whole run. Importing torch and transformers takes longer than most notebooks do."""

import builtins
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
import papermill
from docvxqa.core.errors import StudyError, first_line
from docvxqa.store.files import write_text
from docvxqa.study.notebooks import measuring_hash, read_notebook
from docvxqa.study.plan import RUNNING_CODE
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient
from nbclient.exceptions import DeadKernelError

# Progress bars go to the kernel's own stderr, which must reach the terminal.
KERNEL_FLAGS = ["--IPKernelApp.capture_fd_output=False", "--HistoryManager.enabled=False", "--log-level=ERROR"]
# Sharp attention underflows into subnormal floats, which Intel processors take many times longer to multiply.
# Threads inherit the setting, so it comes before any work; and it is process-wide, so the library never sets it.
STARTUP = """
from docvxqa.store.edits import note_code; note_code()
import torch; torch.set_flush_denormal(True)
"""
KEPT = "and run the same command again: finished work is kept."
LESS_MEMORY = f"Lower evaluate.masks_per_pass and train.pass_size, or set OMP_NUM_THREADS=1 for one worker, {KEPT}"


def in_one_line(name: str, message: str) -> str | None:
    """What to tell of an error in a notebook, unless it is a bug, which needs its traceback."""
    if name in ("StudyError", "DamagedFile"):
        return message
    cause = first_line(Exception(message or name))
    if name == "BrokenProcessPool":
        return f"A worker was killed, most likely for lack of memory. {LESS_MEMORY}"
    if name.endswith("MemoryError") or "can't allocate memory" in message:
        return f"Memory ran out ({cause}). {LESS_MEMORY}"
    kind = getattr(builtins, name, object)
    if issubclass(kind, OSError) or re.search(r"\[Errno \d+\]|os error \d+", message):
        return f"{cause}. Check the path, the right to write there and the free disk space, {KEPT}"
    return None


@dataclass
class Kernel:
    manager: AsyncKernelManager

    def execute(self, code: str) -> None:
        if not self.manager.has_kernel:
            run_sync(self.manager.start_kernel)(extra_arguments=KERNEL_FLAGS)
            self.execute(STARTUP)
        NotebookClient(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]), km=self.manager).execute()

    def wait_for_everyone(self) -> None:
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            self.execute("from docvxqa.store.processes import wait_for_everyone; wait_for_everyone()")

    def run_notebook(
        self, source: Path, target: Path | None, parameters: dict[str, Any], variables: Mapping[str, str] = {}
    ) -> None:
        """Each notebook starts from an empty namespace, and its executed copy appears only if it succeeds."""
        notebook = read_notebook(source)
        variables = {**variables, RUNNING_CODE: measuring_hash(notebook, Path.cwd())}
        self.execute(f"import os; os.environ.update({variables!r})")
        self.execute("get_ipython().reset(new_session=True); import gc; gc.collect()")
        try:
            executed = papermill.execute_notebook(
                notebook, None, parameters, km=self.manager, progress_bar=False, autosave_cell_every=0
            )
        except papermill.PapermillExecutionError as error:
            if line := in_one_line(error.ename, error.evalue):
                raise StudyError(line) from error
            raise RuntimeError(
                f"{source} failed\n" + re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error.traceback))
            ) from None
        if target:
            write_text(target, nbformat.writes(executed))


@contextmanager
def kernel() -> Iterator[Kernel]:
    """With no folders to search, a stray `python3` kernelspec cannot point at another interpreter."""
    logging.getLogger("papermill").addHandler(logging.NullHandler())  # or it would tell of a dead kernel as well
    logging.getLogger("traitlets").propagate = False  # its clients grumble when they are collected
    manager = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    try:
        yield Kernel(manager)
    except DeadKernelError as error:
        raise StudyError(f"The kernel was killed, most likely for lack of memory. {LESS_MEMORY}") from error
    finally:
        if manager.has_kernel:
            run_sync(manager.shutdown_kernel)(now=True)
