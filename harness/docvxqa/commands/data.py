"""`make data`: fetch CORD-r, the one data set whose licence lets a program fetch it."""

from argparse import Namespace
from pathlib import Path

from docvxqa.data.cord import read_receipts
from docvxqa.data.cord_source import DEFAULT_ROOT, fetch_cord
from docvxqa.study.plan import Plan


def main(plan: Plan, arguments: Namespace) -> None:
    folder = Path(plan.settings.data.root or DEFAULT_ROOT, "cord")
    fetch_cord(folder, plan.settings.data.mirror)
    print(f"{folder} holds {len(read_receipts(folder)):,} receipts.")
