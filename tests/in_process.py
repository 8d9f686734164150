"""Runs one of Make's targets without the seconds that a new launcher and a new kernel take to import torch.

Each run is a fresh fork of one process that has imported the package. Its notebooks run in IPython's shell, in that
fork. The tests that start `make` itself cover the Makefile, papermill and the kernel.
"""

import gc
import multiprocessing
import os
import sys
import traceback
from contextlib import nullcontext
from copy import deepcopy
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["docvxqa.study.study", "docvxqa.commands.reports", "docvxqa.report.page", "captum.attr"])
OPTIONS = {"A": "first", "B": "second"}


class Shell:
    """Stands in for `Kernel`."""

    def wait_for_everyone(self):
        pass

    def run_notebook(self, notebook, parameters, variables=None):
        from docvxqa.core.markup import Sentence
        from docvxqa.study.kernel import failure
        from docvxqa.study.replay import as_python, tags_of
        from IPython.core.interactiveshell import InteractiveShell
        from IPython.utils.capture import capture_output
        from nbformat.v4 import new_output

        os.environ.update(variables or {})
        shell, notebook = InteractiveShell.instance(), deepcopy(notebook)
        shell.reset(new_session=False)
        for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
            with capture_output() as shown:
                result = shell.run_cell(as_python(cell))
            if error := result.error_before_exec or result.error_in_exec:
                raise failure(type(error).__name__, str(error), traceback.format_exception(error), cell.source)
            cell.outputs = [new_output("stream", text=shown.stdout)] if shown.stdout else []
            cell.outputs += [new_output("display_data", as_json(output.data)) for output in shown.outputs]
            if isinstance(result.result, Sentence):
                cell.outputs.append(new_output("display_data", {"text/markdown": result.result._repr_markdown_()}))
            if "parameters" in tags_of(cell):
                shell.user_ns.update(parameters)
        return notebook


def as_json(data):
    from ipykernel.jsonutil import encode_images

    return {kind: value for kind, value in encode_images(data).items() if isinstance(value, str)}


def run_here(arguments, folder, scratch):
    import torch
    from docvxqa import cli
    from docvxqa.commands import reports
    from docvxqa.store.processes import launching
    from docvxqa.study import runner

    def shell():
        launching.set(False)
        return nullcontext(Shell())

    for number, name in enumerate(("out", "err"), 1):
        os.dup2(os.open(Path(scratch, name), os.O_WRONLY | os.O_CREAT), number)
    os.chdir(folder)
    os.environ["IPYTHONDIR"] = scratch
    sys.path[:] = ["", *(path for path in sys.path if "notebooks" not in Path(path).parts)]  # the study has its own
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    gc.freeze()  # as the kernel does
    runner.kernel = reports.kernel = shell
    sys.argv = ["docvxqa", *arguments]
    cli.main()


def run(*words, folder):
    """Takes Make's targets and variables, and gives what `subprocess.run` would."""
    from docvxqa.cli import COMMANDS

    targets = [word for word in words if "=" not in word]
    variables = [word.split("=", 1) for word in words if "=" in word]
    arguments = targets if targets[0] in COMMANDS else ["run", *targets]
    arguments += [f"--{OPTIONS.get(name, name.lower())}={value}" for name, value in variables]
    with TemporaryDirectory() as scratch:
        process = FORKS.Process(target=run_here, args=(arguments, folder, scratch))
        process.start()
        process.join()
        said = (Path(scratch, name).read_text(encoding="utf-8") for name in ("out", "err"))
        return CompletedProcess(arguments, process.exitcode, *said)
