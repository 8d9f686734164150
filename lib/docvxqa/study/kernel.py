"""One Jupyter kernel for a whole run. Importing torch and transformers takes longer than most notebooks do."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
import papermill
from docvxqa.core.errors import StudyError
from docvxqa.store.files import write_text
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient

# Progress bars go to the kernel's own stderr, which must reach the terminal.
KERNEL_FLAGS = ["--IPKernelApp.capture_fd_output=False", "--HistoryManager.enabled=False", "--log-level=ERROR"]
# Sharp attention underflows into subnormal floats, which Intel processors take many times longer to multiply.
# Threads inherit the setting, so it comes before any work; and it is process-wide, so the library never sets it.
STARTUP = "import torch; torch.set_flush_denormal(True)"
USERS_ERRORS = ("StudyError", "DamagedFile", "OSError")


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
            self.execute("from docvxqa.store.processes import process; process().wait_for_everyone()")

    def run_notebook(self, source: Path, target: Path | None, parameters: dict[str, Any]) -> None:
        """Each notebook starts from an empty namespace, and its executed copy appears only if it succeeds."""
        self.execute("get_ipython().reset(new_session=True); import gc; gc.collect()")
        try:
            executed = papermill.execute_notebook(
                str(source), None, parameters, km=self.manager, progress_bar=False, autosave_cell_every=0
            )
        except papermill.PapermillExecutionError as error:
            if error.ename in USERS_ERRORS:
                raise StudyError(error.evalue) from error
            raise RuntimeError(
                f"{source} failed\n" + re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error.traceback))
            ) from None
        if target:
            write_text(target, nbformat.writes(executed))


@contextmanager
def kernel() -> Iterator[Kernel]:
    """With no folders to search, a stray `python3` kernelspec cannot point at another interpreter."""
    manager = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    try:
        yield Kernel(manager)
    finally:
        if manager.has_kernel:
            run_sync(manager.shutdown_kernel)(now=True)
