"""PFL-DocVQA. Its `.npy` files are pickles, which are read here without running anything that they name."""

import codecs
import pickle
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from docvxqa.core.errors import StudyError, first_line
from docvxqa.data.answers import accepted_answers
from docvxqa.data.pages import PageFile, on_disk
from vxqa.example import Example

NUMPY_NAMES = ("_reconstruct", "_frombuffer", "ndarray", "dtype", "scalar")


class Inert:
    """Stands in for NumPy's arrays and dtypes, and only remembers what the pickle gave it."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


def scalar(dtype: Inert, content: bytes) -> Any:
    return np.frombuffer(content, dtype.arguments[0]).item()  # refuses object dtypes


class DataOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in NUMPY_NAMES:
            return scalar if name == "scalar" else Inert
        if (module, name) == ("_codecs", "encode"):  # how protocol 2 spells bytes
            return lambda text, _: codecs.encode(text, "latin1")
        raise pickle.UnpicklingError(f"it would run {module}.{name}")


def read_records(path: Path) -> list[dict[str, Any]]:
    with path.open("rb") as file:
        major, _ = np.lib.format.read_magic(file)
        (np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0)(file)
        return DataOnly(file).load().state[-1][1:]  # the first element is a header


def read_file(path: Path, pages: Path) -> Iterator[Example]:
    for index, record in enumerate(read_records(path)):
        page, answers = Path(record["image_name"]).name, record.get("answers", ())
        answers = accepted_answers([answers] if isinstance(answers, str) else map(str, answers))
        question_id = str(record.get("question_id", f"{path.stem.removeprefix('imdb_')}-{index}"))
        document = re.sub(r"_\d+$", "", page)  # a name is <document>_<page>
        yield Example(
            "pfl", question_id, document, page, record["question"], answers, PageFile(on_disk(pages / f"{page}.jpg"))
        )


def read_pfl(folder: Path, part: str) -> list[Example] | None:
    """The `train` or `val` part, whole or in the public download's files for each client. None if there is neither."""
    patterns = [f"{place}imdb_{part}{ending}.npy" for ending in ("", "_client_*") for place in ("", "imdb/")]
    pages, examples = folder / ("images/blue" if (folder / "images/blue").is_dir() else "images"), list[Example]()
    for path in next(filter(None, (sorted(folder.glob(pattern)) for pattern in patterns)), []):
        try:
            examples += read_file(path, pages)
        except (pickle.UnpicklingError, AttributeError, EOFError, KeyError, TypeError, ValueError) as error:
            raise StudyError(
                f"{path} is refused as PFL-DocVQA data ({first_line(error)}). Get a fresh copy."
            ) from error
    if len({example.question_id for example in examples}) < len(examples):
        raise StudyError(f"The {part} files in {folder} give two questions one id. Keep one copy of each file.")
    return examples or None
