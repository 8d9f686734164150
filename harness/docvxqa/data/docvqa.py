"""DocVQA (Mathew, Karatzas and Jawahar 2021): the official folders, parquet files, or a hub name."""

import glob
import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

import pyarrow.parquet
from docvxqa.core.errors import StudyError, first_line
from docvxqa.data.answers import accepted_answers
from docvxqa.data.pages import Document, PageFile, on_disk
from docvxqa.store.contents import remembered
from PIL import Image
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError
from vxqa.example import Example

PARQUET_NAMES = {"train": "train", "val": "validation"}


def as_list(answers: Any) -> Any:
    return [] if answers is None else [answers] if isinstance(answers, str | int) else answers


class Record(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    questionId: str
    question: str = Field(min_length=1)
    ucsf_document_id: str
    ucsf_document_page_no: str
    image: str = ""
    answers: Annotated[list[str], BeforeValidator(as_list)] = []

    def example(self, load_page: Callable[[], Image.Image]) -> Example:
        document, page = self.ucsf_document_id.strip(), self.ucsf_document_page_no.strip()
        question_id = self.questionId.strip().removesuffix(".0")  # as a spreadsheet or pandas writes a whole number
        question = re.sub(r"\s", " ", self.question).strip()
        return Example(
            "docvqa", question_id, document, f"{document}_{page}", question, accepted_answers(self.answers), load_page
        )


def read_json(path: Path, parse_float: type = float) -> Any:
    try:
        return json.loads(path.read_bytes(), parse_float=parse_float, parse_constant=lambda _: None)
    except RecursionError as error:
        raise StudyError(f"{path} is nested hundreds of levels deep, as no data set is. Get a fresh copy.") from error
    except ValueError as error:
        raise StudyError(f"{path} is not valid JSON ({first_line(error)}). Get a fresh copy.") from error


def checked_records(entries: Any, source: object) -> list[Record]:
    try:
        records = TypeAdapter(list[Record]).validate_python(entries)
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"[{part!r}]" for part in fault["loc"])
        raise StudyError(f"{source}: data{place}: {fault['msg']}. Use DocVQA's own annotation format.") from error
    for question_id, count in Counter(record.questionId.strip() for record in records).most_common(1):
        if count > 1:
            raise StudyError(f"{source} has question {question_id} {count} times. Keep one.")
    return records


def read_annotations(path: Path, pages: Path) -> list[Example]:
    content = read_json(path, parse_float=str)  # so that an answer 482.50 keeps its zero
    records = checked_records(content.get("data") if isinstance(content, dict) else None, path)
    return [record.example(PageFile(on_disk(pages / PureWindowsPath(record.image.strip()).name))) for record in records]


@dataclass(frozen=True, eq=False)
class TablePage:
    table: Any
    index: int

    def __call__(self) -> Image.Image:
        image = self.table[self.index]["image"]
        return Document(image["bytes"], f"DocVQA page {image['path'] or self.index}").page()

    def content_hash(self) -> str:
        def of_bytes() -> str:
            return hashlib.sha256(self.table[self.index]["image"]["bytes"]).hexdigest()[:16]

        return remembered([Path(file["filename"]) for file in self.table.cache_files], self.index, of_bytes)


def read_table(source: object, *arguments: Any, **options: Any) -> list[Example]:
    """Through `datasets`, which maps the pages from disk instead of loading them."""
    import datasets

    try:
        table = datasets.load_dataset(*arguments, **options).cast_column("image", datasets.Image(decode=False))
    except Exception as error:  # datasets raises a dozen unrelated types
        raise StudyError(f"{source} cannot be loaded ({first_line(error)}). Check the name or files.") from error
    records = checked_records(table.remove_columns("image").to_list(), source)
    return [record.example(TablePage(table, index)) for index, record in enumerate(records)]


def is_docvqa(path: Path) -> bool:
    """By its columns, since a whole copy of the hub's data set also holds InfographicVQA."""
    try:
        return "ucsf_document_id" in pyarrow.parquet.read_schema(path).names
    except pyarrow.ArrowException as error:
        raise StudyError(f"{path} is not a whole parquet file ({first_line(error)}). Get a fresh copy.") from error


def read_folder(folder: Path, part: str) -> list[Example] | None:
    """The official `train` or `val` part, or None if the folder lacks it."""
    for name in (f"{part}_v1.0_withQT.json", f"{part}_v1.0.json"):
        for inner in (folder, folder / part):  # the first release has a folder for each part
            for path in (inner / name, inner / "qas" / name):
                if path.exists():
                    return read_annotations(path, inner / "documents")
    # `datasets` takes every path for a pattern.
    files = [
        glob.escape(str(path)) for path in sorted(folder.rglob(f"{PARQUET_NAMES[part]}*.parquet")) if is_docvqa(path)
    ]
    return read_table(folder, "parquet", data_files=files, split="train") if files else None


def read_hub(name: str, part: str) -> list[Example] | None:
    import datasets

    try:
        config = "DocVQA" if "DocVQA" in datasets.get_dataset_config_names(name) else None
        parts = datasets.get_dataset_split_names(name, config)
    except Exception as error:
        raise StudyError(f"Data set {name} cannot be reached ({first_line(error)}). Give DATA=<folder>.") from error
    return read_table(name, name, config, split=PARQUET_NAMES[part]) if PARQUET_NAMES[part] in parts else None
