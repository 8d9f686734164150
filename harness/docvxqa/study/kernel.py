"""One Jupyter kernel for a whole run. Importing torch and transformers takes longer than most notebooks do."""

import builtins
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from queue import Empty
from tempfile import TemporaryDirectory
from typing import Any

from docvxqa.core.errors import NotMeasured, StudyError, first_line
from jupyter_client.blocking.client import BlockingKernelClient
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync

# Progress bars go to the kernel's own stderr, which must reach the terminal.
KERNEL_FLAGS = ["--IPKernelApp.capture_fd_output=False", "--HistoryManager.enabled=False", "--log-level=ERROR"]
# Sharp attention underflows into subnormal floats, which Intel processors take many times longer to multiply.
# Threads inherit the setting, so it comes before any work; and it is process-wide, so the library never sets it.
# What the imports made is frozen, so that no later collection of garbage has to walk through it.
STARTUP = """
import gc; gc.disable()
import torch; torch.set_flush_denormal(True)
import docvxqa.notebook; gc.freeze(); gc.set_threshold(100_000); gc.enable()
"""
KEPT = "and run the same command again: finished work is kept."
LESS_MEMORY = f"Lower evaluate.masks_per_pass and train.pass_size, or set OMP_NUM_THREADS=1 for one worker, {KEPT}"
KILLED = f"The kernel was killed, most likely for lack of memory. {LESS_MEMORY}"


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
    client: BlockingKernelClient | None = None  # for our own lines between the notebooks

    def execute(self, code: str) -> None:
        if self.client is None:
            run_sync(self.manager.start_kernel)(extra_arguments=KERNEL_FLAGS)
            self.client = BlockingKernelClient()  # with a session of its own, or it would get papermill's replies
            self.client.load_connection_info(self.manager.get_connection_info())
            self.client.start_channels(iopub=False, stdin=False, hb=False, control=False)
            code = f"{STARTUP}\n{code}"
        request = self.client.execute(code, silent=True, allow_stdin=False)
        while run_sync(self.manager.is_alive)():
            with suppress(Empty):
                reply = self.client.get_shell_msg(timeout=1)
                if reply["parent_header"]["msg_id"] == request:
                    return raise_if_failed(reply["content"], code)
        raise StudyError(KILLED)

    def wait_for_everyone(self) -> None:
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            self.execute("from docvxqa.store.processes import wait_for_everyone; wait_for_everyone()")

    def run_notebook(self, notebook: Any, parameters: dict[str, Any], variables: Mapping[str, str] = {}) -> Any:
        """Its executed copy. Each notebook starts from an empty namespace."""
        import papermill  # slow to import
        from nbclient.exceptions import DeadKernelError

        self.execute(f"import os; os.environ.update({dict(variables)!r}); get_ipython().reset(new_session=True)")
        try:
            options = {"km": self.manager, "progress_bar": False, "autosave_cell_every": 0}
            return papermill.execute_notebook(notebook, None, parameters, **options)
        except papermill.PapermillExecutionError as error:
            raise failure(error.ename, error.evalue, error.traceback, error.source) from None
        except DeadKernelError as error:
            raise StudyError(KILLED) from error


def failure(name: str, message: str, traceback: list[str], code: str) -> Exception:
    if name == "NotMeasured":
        return NotMeasured(message)
    if line := in_one_line(name, message):
        return StudyError(line)
    return RuntimeError(f"This cell failed:\n{code}\n" + re.sub(r"\x1b\[[\d;]*m", "", "\n".join(traceback)))


def raise_if_failed(reply: dict[str, Any], code: str) -> None:
    if reply["status"] == "error":
        raise failure(reply["ename"], reply["evalue"], reply["traceback"], code)


@contextmanager
def kernel() -> Iterator[Kernel]:
    """With no folders to search, a stray `python3` kernelspec cannot point at another interpreter."""
    logging.getLogger("papermill").addHandler(logging.NullHandler())  # or it would tell of a dead kernel as well
    logging.getLogger("traitlets").propagate = False  # its clients grumble when they are collected
    # Sockets in a folder of their own, since processes that start together would race for ports. Their paths are short.
    with TemporaryDirectory(dir="/tmp") as sockets:
        specs = KernelSpecManager(kernel_dirs=[])
        manager = AsyncKernelManager(
            kernel_name="python3", kernel_spec_manager=specs, transport="ipc", ip=f"{sockets}/k"
        )
        shared = Kernel(manager)
        try:
            yield shared
        finally:
            if shared.client:
                shared.client.stop_channels()
            if manager.has_kernel:
                run_sync(manager.shutdown_kernel)(now=True)
