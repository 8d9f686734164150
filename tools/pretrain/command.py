"""`make pretrain`."""

from argparse import Namespace
from pathlib import Path

from docvxqa.study.kernel import kernel
from docvxqa.study.plan import Plan


def main(plan: Plan, arguments: Namespace) -> None:
    parameters = {"out": str(plan.out), "scale": 0.001 if arguments.profile == "smoke" else 1.0}
    with kernel() as shared_kernel:
        shared_kernel.run_notebook(
            Path(__file__).with_name("pretrain.ipynb"), plan.out / "pretrain/pretrain.ipynb", parameters
        )
    print((plan.out / "pretrain/outcome.txt").read_text(encoding="utf-8"))
