"""The `docvxqa` command. Imports wait until a command needs them, so that mistakes are told quickly."""

import argparse
import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from docvxqa.core.errors import StudyError
from docvxqa.core.folders import template_root, tool

if TYPE_CHECKING:
    from docvxqa.study.plan import Plan

TOOLS = {"bench": "bench.command", "pretrain": "pretrain.command", "adapter": "words.tune"}
TOOLS |= {name: name for name in ("audit", "check", "compare", "models", "reference", "reports")}


def overrides_of(arguments: argparse.Namespace) -> list[str]:
    from docvxqa.store.profiles import split_overrides

    shorthands = {
        "data.root": arguments.data,
        "data.questions": arguments.questions,
        "discrepancies.upstream": arguments.upstream,
    }
    given = [f"{key}={os.path.expanduser(value)}" for key, value in shorthands.items() if value]  # noqa: PTH111
    return split_overrides(arguments.set) + given


def plan_of(arguments: argparse.Namespace) -> "Plan":
    from docvxqa.core.folders import find_root
    from docvxqa.store.profiles import load_settings

    root = find_root()
    os.chdir(root)
    settings = load_settings(arguments.profile, overrides_of(arguments))

    from docvxqa.study.plan import Plan

    return Plan(settings, root, Path(arguments.out).expanduser())


def run(arguments: argparse.Namespace) -> None:
    plan = plan_of(arguments)

    from docvxqa.study.runner import run_stages

    run_stages(plan, arguments.stages, overrides_of(arguments))


def run_tool(arguments: argparse.Namespace) -> None:
    plan = plan_of(arguments)
    tool(arguments.tool).main(plan, arguments)


def explain(arguments: argparse.Namespace) -> None:
    from docvxqa.explaining import explain

    options = {
        name: getattr(arguments, name) for name in ("profile", "run", "page_number", "k", "threshold", "checkpoint")
    }
    explanation = explain(arguments.page, arguments.question, **options)
    print(json.dumps(explanation.to_dict(), ensure_ascii=False) if arguments.json else explanation)
    if arguments.output:
        explanation.picture().save(arguments.output, format="PNG")


def init(arguments: argparse.Namespace) -> None:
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
    page.add_argument("--checkpoint", type=Path, help="the authors' checkpoint, instead of the profile's run")
    which = page.add_mutually_exclusive_group()
    which.add_argument("--page-number", type=int, default=1, metavar="N", help="for a PDF or TIFF of several pages")
    which.add_argument("--find-page", dest="page_number", action="store_const", const=None, help="search all pages")
    page.add_argument("--k", type=int, help="the most boxes to keep (default: the profile's)")
    page.add_argument("--threshold", type=float, help="the quantile at which the mask is cut (default: the profile's)")
    page.add_argument("--json", action="store_true", help="print the result as JSON")
    page.add_argument("--output", type=Path, metavar="PNG", help="save the page with its boxes")
    page.set_defaults(command=explain)

    copy = commands.add_parser("init", help="copy the study into a new folder")
    copy.add_argument("folder", type=Path)
    copy.set_defaults(command=init)

    # The Makefile's helpers. Make's targets and variables are the public interface to these.
    study = argparse.ArgumentParser(add_help=False)
    for name in ("profile", "out", "set", "data", "questions", "upstream", "first", "second"):
        study.add_argument(f"--{name}", default={"profile": "mini", "out": "outputs"}.get(name, ""))
    study.add_argument("--record", action="store_true")
    study.add_argument("stages", nargs="*")
    commands.add_parser("run", parents=[study]).set_defaults(command=run)
    for name, module in TOOLS.items():
        commands.add_parser(name, parents=[study]).set_defaults(command=run_tool, tool=module)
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
