"""PFL-DocVQA. Its `.npy` files are pickles, which are read here without running anything that they name."""

import codecs
import pickle
from pathlib import Path
from typing import Any

import numpy as np
from docvxqa.core.errors import StudyError, first_line
from docvxqa.core.example import Example
from docvxqa.data.pages import PageFile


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
        if module.partition(".")[0] == "numpy" and name in {
            "_reconstruct",
            "_frombuffer",
            "ndarray",
            "dtype",
            "scalar",
        }:
            return scalar if name == "scalar" else Inert
        if (module, name) == ("_codecs", "encode"):  # how protocol 2 spells bytes
            return lambda text, _: codecs.encode(text, "latin1")
        raise pickle.UnpicklingError(f"it would run {module}.{name}")


def read_records(path: Path) -> list[dict[str, Any]]:
    with path.open("rb") as file:
        major, _ = np.lib.format.read_magic(file)
        (np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0)(file)
        return DataOnly(file).load().state[-1][1:]  # the first element is a header


def read_pfl(folder: Path, part: str) -> list[Example] | None:
    """The `train` or `val` part, or None if the folder lacks it."""
    path = folder / f"imdb_{part}.npy"
    if not path.exists():
        return None
    try:
        examples = []
        for index, record in enumerate(read_records(path)):
            name, answers = Path(record["image_name"]).name, record.get("answers", ())
            answers = (answers,) if isinstance(answers, str) else tuple(map(str, answers))
            question_id = str(record.get("question_id", f"{part}-{index}"))
            page = PageFile(folder / "images" / "blue" / f"{name}.jpg")
            examples.append(Example("pfl", question_id, name, name, record["question"], answers, page))
    except (pickle.UnpicklingError, AttributeError, EOFError, KeyError, TypeError, ValueError) as error:
        raise StudyError(f"{path} is refused as PFL-DocVQA data ({first_line(error)}). Get a fresh copy.") from error
    return examples
