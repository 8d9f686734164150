"""`make pretrain`."""

from argparse import Namespace
from pathlib import Path

import nbformat
from docvxqa.store.files import write_text
from docvxqa.study.kernel import kernel
from docvxqa.study.notebooks import read_notebook
from docvxqa.study.plan import Plan


def main(plan: Plan, arguments: Namespace) -> None:
    parameters = {"out": str(plan.out), "scale": 0.001 if arguments.profile == "smoke" else 1.0}
    with kernel() as shared_kernel:
        executed = shared_kernel.run_notebook(read_notebook(Path(__file__).with_name("pretrain.ipynb")), parameters)
    write_text(plan.out / "pretrain/pretrain.ipynb", nbformat.writes(executed))
    print((plan.out / "pretrain/outcome.txt").read_text(encoding="utf-8"))
