"""The built-in data sets, and what the study must know of each before it reads one."""

from dataclasses import dataclass
from typing import Literal

Metric = Literal["anls", "accuracy"]
PapersSet = Literal["DocVQA", "PFL-DocVQA"]


@dataclass(frozen=True)
class DataSet:
    title: str
    pages: str = ""  # what a caption must say of them
    is_generated: bool = False
    scored_by: Metric = "anls"  # ANLS rewards wrong digits, so where all answers are amounts, accuracy decides
    paper_dataset: PapersSet = "DocVQA"  # which stands beside it


DATA_SETS = {
    "generated-receipts": DataSet("generated receipts", "generated", True, "accuracy", "PFL-DocVQA"),
    "forms": DataSet("generated forms", "generated", True),
    "invoices": DataSet("generated invoices", "generated", True, paper_dataset="PFL-DocVQA"),
    "faded": DataSet("generated faded pages", "generated", True),
    "docvqa": DataSet("DocVQA"),
    "funsd": DataSet("forms (FUNSD)"),
    "pfl": DataSet("PFL-DocVQA", paper_dataset="PFL-DocVQA"),
    "cord": DataSet("shop receipts (CORD-r)", "real receipts drawn from their words", False, "accuracy", "PFL-DocVQA"),
    "cord-typeset": DataSet(
        "typeset shop receipts (CORD-r)", "real receipts, typeset", False, "accuracy", "PFL-DocVQA"
    ),
}
GENERATED = tuple(name for name, known in DATA_SETS.items() if known.is_generated)
FIELDS = ("scored_by", "paper_dataset")  # which settings may change, and which the rows carry


def data_set(name: str) -> DataSet:
    return DATA_SETS.get(name) or DataSet(name)
