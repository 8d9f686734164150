"""Runs one tool, as the Makefile does."""

import argparse
import importlib

from docvxqa.cli import errors_in_one_line, plan_of, study_options

MODULES = {"bench": "bench.command", "pretrain": "pretrain.command", "adapter": "words.tune"}
MODULES |= {name: name for name in ("audit", "check", "compare", "data", "models", "reference", "reports", "showcase")}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(parents=[study_options()])
    parser.add_argument("tool", choices=MODULES)
    parser.add_argument("--first", default="")
    parser.add_argument("--second", default="")
    parser.add_argument("--record", action="store_true")
    parser.add_argument("stages", nargs="*")
    arguments = parser.parse_intermixed_args()
    with errors_in_one_line():
        plan = plan_of(arguments)
        importlib.import_module(f"tools.{MODULES[arguments.tool]}").main(plan, arguments)
