"""The `docvxqa` command. Imports wait until a command needs them, so that mistakes are told quickly."""

import argparse
import atexit
import gc
import importlib
import json
import os
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from docvxqa.core.errors import StudyError
from docvxqa.core.folders import find_root, template_root, version_of

if TYPE_CHECKING:
    from docvxqa.study.plan import Plan

PICTURES = (".png", ".jpg", ".jpeg", ".pdf", ".tif", ".tiff", ".webp", ".bmp", ".gif")
COMMANDS = {"bench": "bench.command", "pretrain": "pretrain.command", "adapter": "words.tune"}  # for Make, by module
COMMANDS |= {name: name for name in ("check", "compare", "data", "models", "reference", "reports")}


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


def run_command(module: str, arguments: argparse.Namespace) -> None:
    plan = plan_of(arguments)
    importlib.import_module(f"docvxqa.commands.{module}").main(plan, arguments)


def explain(arguments: argparse.Namespace) -> None:
    from docvxqa.explaining import explain

    options = {
        name: getattr(arguments, name) for name in ("profile", "run", "page_number", "k", "threshold", "checkpoint")
    }
    if arguments.output and arguments.output.suffix.lower() not in PICTURES:
        raise StudyError(
            f"--output {arguments.output} names no kind of picture. End it in one of {', '.join(PICTURES)}."
        )
    explanation = explain(arguments.page, arguments.question, **options)
    print(json.dumps(explanation.to_dict(), ensure_ascii=False) if arguments.json else explanation)
    if arguments.output:
        explanation.picture().save(arguments.output)


def init(arguments: argparse.Namespace) -> None:
    from docvxqa.store.copying import make_folder, update_folder

    folder = arguments.folder
    if not arguments.update:
        make_folder(folder)
    elif aside := update_folder(folder):
        print(f"The files that were replaced, with any edits of yours, are kept in {aside}.")
    print(f"{'Updated' if arguments.update else 'Made'} {folder}. Next: make -C {shlex.quote(str(folder))} repro")


def study_options() -> argparse.ArgumentParser:
    """What the Makefile passes on. Make's targets and variables are the public interface to these."""
    options = argparse.ArgumentParser(add_help=False)
    for name in ("profile", "out", "set", "data", "questions", "upstream"):
        options.add_argument(f"--{name}", default={"profile": "main", "out": "outputs"}.get(name, ""))
    return options


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(prog="docvxqa", description="A reproducibility study of DocVXQA.")
    main.add_argument("--version", action="version", version=version_of(template_root()))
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
    page.add_argument("--output", type=Path, metavar="FILE", help="save the page with its boxes, as its suffix says")
    page.set_defaults(command=explain)

    copy = commands.add_parser("init", help="copy the study into a new folder")
    copy.add_argument("folder", type=Path)
    copy.add_argument("--update", action="store_true", help="bring a folder that another version made up to date")
    copy.set_defaults(command=init)

    stages = commands.add_parser("run", parents=[study_options()])
    stages.add_argument("stages", nargs="*")
    stages.set_defaults(command=run)
    for name, module in COMMANDS.items():
        other = commands.add_parser(name, parents=[study_options()])
        other.add_argument("stages", nargs="*")
        other.add_argument("--first", default="")
        other.add_argument("--second", default="")
        other.set_defaults(command=partial(run_command, module))
    return main


@contextmanager
def errors_in_one_line() -> Iterator[None]:
    try:
        yield
    except StudyError as error:
        if os.environ.get("RANK", "0") != "0":
            time.sleep(10)  # if the first process has the same error, it tells it, and this one is ended meanwhile
        sys.exit(f"docvxqa: {error}")
    except OSError as error:
        sys.exit(f"docvxqa: {error}. Check the path and the free disk space, and run again: finished work is kept.")
    except KeyboardInterrupt:
        sys.exit("docvxqa: stopped. Run the same command to continue.")


def main() -> None:
    gc.set_threshold(100_000)  # imports and tables make millions of objects that stay, and each sweep walks them all
    atexit.register(gc.freeze)
    with errors_in_one_line():
        arguments = parser().parse_args()
        arguments.command(arguments)
