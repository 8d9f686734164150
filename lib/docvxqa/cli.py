"""The `docvxqa` command. Imports wait until a command needs them, so that mistakes are told quickly."""

import argparse
import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from docvxqa.errors import StudyError

if TYPE_CHECKING:
    from docvxqa.pipeline.plan import Plan


def overrides_of(arguments: argparse.Namespace) -> list[str]:
    from docvxqa.profiles import split_overrides

    shorthands = {
        "data.root": arguments.data,
        "data.questions": arguments.questions,
        "discrepancies.upstream": arguments.upstream,
    }
    given = [f"{key}={os.path.expanduser(value)}" for key, value in shorthands.items() if value]  # noqa: PTH111
    return split_overrides(arguments.set) + given


def plan_of(arguments: argparse.Namespace) -> "Plan":
    from docvxqa.profiles import find_root, load_settings

    root = find_root()
    os.chdir(root)
    settings = load_settings(arguments.profile, overrides_of(arguments))

    from docvxqa.pipeline.plan import Plan

    return Plan(settings, root, Path(arguments.out).expanduser())


def run(arguments: argparse.Namespace) -> None:
    plan = plan_of(arguments)

    from docvxqa.pipeline.runner import run_stages

    run_stages(plan, arguments.stages, overrides_of(arguments))


def check(arguments: argparse.Namespace) -> None:
    plan = plan_of(arguments)

    from docvxqa.pipeline.forecast import forecast

    print(forecast(plan))


def audit(arguments: argparse.Namespace) -> None:
    from docvxqa.audit.command import run_audit

    run_audit(plan_of(arguments), arguments.record)


def reference(arguments: argparse.Namespace) -> None:
    from docvxqa.pipeline.reference import update_reference

    update_reference(plan_of(arguments))


def compare(arguments: argparse.Namespace) -> None:
    if not (arguments.first and arguments.second):
        raise StudyError("Name two runs: make compare A=<OUT/profile> B=<OUT/profile>.")

    from docvxqa.results.comparison import compare_runs
    from docvxqa.results.rows import write_csv

    settings, differences = compare_runs(Path(arguments.first).expanduser(), Path(arguments.second).expanduser())
    folder = Path(arguments.out).expanduser() / "compare"
    write_csv(folder / "settings.csv", settings)
    write_csv(folder / "differences.csv", differences)
    anls = differences[differences.metric == "ANLS"].drop(columns=["metric", "detectable", "seed_spread"])
    largest = anls.sort_values("difference", key=abs, ascending=False, kind="stable").head(30)
    print(settings.to_markdown(index=False, disable_numparse=True) if len(settings) else "The settings are the same.")
    detected = (anls.detected != "no").sum()
    print(f"\nThe largest paired differences in ANLS, A minus B. {detected} of {len(anls)} are detected.")
    print(largest.to_markdown(index=False, floatfmt=".3f"), f"\nAll arms and metrics are in {folder}.", sep="\n")


def pretrain(arguments: argparse.Namespace) -> None:
    plan = plan_of(arguments)

    from docvxqa.pipeline.kernel import kernel
    from docvxqa.profiles import template_root

    # An older folder's notebook would replace the weights that stored runs depend on.
    source = (template_root() if plan.predates_controls else plan.root) / "notebooks/pretrain.ipynb"
    with kernel() as shared_kernel:
        parameters = {"out": str(plan.out), "scale": 0.001 if arguments.profile == "smoke" else 1.0}
        shared_kernel.run_notebook(source, plan.out / "pretrain/pretrain.ipynb", parameters)
    print((plan.out / "pretrain/outcome.txt").read_text(encoding="utf-8"))


def bench(arguments: argparse.Namespace) -> None:
    from docvxqa.bench.command import run_bench

    run_bench(Path(arguments.out) / "bench", arguments.only)


def explain(arguments: argparse.Namespace) -> None:
    from docvxqa.explaining import explain

    options = {"profile": arguments.profile, "run": arguments.run, "page_number": arguments.page_number}
    explanation = explain(arguments.page, arguments.question, **options)
    print(json.dumps(explanation.to_dict(), ensure_ascii=False) if arguments.json else explanation)
    if arguments.output:
        explanation.picture().save(arguments.output, format="PNG")


def init(arguments: argparse.Namespace) -> None:
    from docvxqa.profiles import template_root

    folder = arguments.folder
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise StudyError(f"{folder} exists and is not an empty folder. Choose a new one.")
    for name in ("notebooks", "params", "samples"):
        shutil.copytree(template_root() / name, folder / name, ignore=shutil.ignore_patterns(".*"))
    shutil.copy(template_root() / "Makefile", folder)
    python = shlex.quote(sys.executable).replace("$", "$$").replace("#", r"\#")
    (folder / "environment.mk").write_text(
        f"# The environment that docvxqa is installed in.\nPYTHON := {python}\nREADY :=\n", encoding="utf-8"
    )
    print(f"Made {folder}. Next: make -C {shlex.quote(str(folder))} repro")


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(prog="docvxqa", description="A reproducibility study of DocVXQA.")
    commands = main.add_subparsers(required=True, metavar="COMMAND")

    page = commands.add_parser("explain", help="answer a question about a page, and show what the answer rests on")
    page.add_argument("page", type=Path, help="an image or a PDF")
    page.add_argument("question")
    page.add_argument("--profile", default="smolvlm", help="whose trained model to use (default: smolvlm)")
    page.add_argument("--run", type=Path, help="a trained run's file, instead of the profile's")
    page.add_argument("--page-number", type=int, default=1, metavar="N", help="for a PDF or TIFF of several pages")
    page.add_argument("--json", action="store_true", help="print the result as JSON")
    page.add_argument("--output", type=Path, metavar="PNG", help="save the page with its boxes")
    page.set_defaults(command=explain)

    copy = commands.add_parser("init", help="copy the study into a new folder")
    copy.add_argument("folder", type=Path)
    copy.set_defaults(command=init)

    # The Makefile's helpers. Make's targets and variables are the public interface to these.
    study = argparse.ArgumentParser(add_help=False)
    for name, default in {
        "profile": "mini",
        "out": "outputs",
        "set": "",
        "data": "",
        "questions": "",
        "upstream": "",
    }.items():
        study.add_argument(f"--{name}", default=default)
    helpers = {
        command: commands.add_parser(command.__name__, parents=[study])
        for command in (run, check, audit, reference, compare, pretrain, bench)
    }
    for command, helper in helpers.items():
        helper.set_defaults(command=command)
    helpers[run].add_argument("stages", nargs="+")
    helpers[audit].add_argument("--record", action="store_true")
    helpers[compare].add_argument("--first", default="")
    helpers[compare].add_argument("--second", default="")
    helpers[bench].add_argument("only", nargs="*")
    return main


def main() -> None:
    arguments = parser().parse_args()
    try:
        arguments.command(arguments)
    except StudyError as error:
        sys.exit(f"docvxqa: {error}")
    except OSError as error:
        sys.exit(f"docvxqa: {error}. Check the path and the free disk space, and run again: finished work is kept.")
    except KeyboardInterrupt:
        sys.exit("docvxqa: stopped. Run the same command to continue.")
