"""Finds a model's files: shipped with this package, in a folder, or on the hub. Nothing is loaded here."""

import errno
import json
import os
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from docvxqa.core.errors import StudyError, first_line, some_of
from docvxqa.core.folders import WEIGHTS
from docvxqa.core.settings import ReaderSettings
from docvxqa.store.contents import content_hash
from docvxqa.store.files import file_hash, fingerprint
from huggingface_hub import hf_hub_download, snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError

HUB_FONT = ("ybelkada/fonts", "Arial.TTF")  # the pretrained Pix2Struct read its questions in this font
CONFIGS = ["config.json", "adapter_config.json"]
SMALL_FILES = [
    *CONFIGS,
    "generation_config.json",
    "*.index.json",
    "*token*",
    "*processor*",
    "vocab.*",
    "merges.txt",
    "*.model",
    "chat_template.*",
]
WEIGHT_FILES = (["model*.safetensors", "adapter_model.safetensors"], ["pytorch_model*.bin"])


@dataclass(frozen=True)
class Model:
    folder: Path
    revision: str  # the hub's commit, or a hash of the folder's files
    config: dict[str, Any]
    base: "Model | None" = None  # what a LoRA adapter, such as ColPali v1.2, is applied to

    def weights_hash(self) -> str:
        """The same for two copies of one model, wherever they came from."""
        return fingerprint(list(map(content_hash, weight_files(self.folder))), self.base and self.base.weights_hash())


def weight_files(folder: Path) -> list[Path]:
    return sorted(path for patterns in WEIGHT_FILES for pattern in patterns for path in folder.glob(pattern))


def has_vocabulary(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in ("tokenizer.json", "vocab.*", "*.model"))


def missing_shards(folder: Path) -> list[str]:
    """Large models come in shards, which an index lists. Without it, shards are of no use."""
    kind = "safetensors" if any(folder.glob("*.safetensors")) else "bin"
    for index in folder.glob(f"*.{kind}.index.json"):
        shards = set(json.loads(index.read_bytes())["weight_map"].values())
        return sorted(name for name in shards if not (folder / name).exists())
    return ["the index of its shards"] if any(folder.glob("*-of-*")) else []


def is_whole(folder: Path) -> bool:
    """Weights are fetched last, so a copy that has them all is whole, unless another program fetched it."""
    return bool(weight_files(folder)) and not missing_shards(folder) and has_vocabulary(folder)


def cached_copy(name: str, revision: str | None) -> Path | None:
    found = [try_to_load_from_cache(name, config, revision=revision) for config in CONFIGS]
    return next((Path(path).parent for path in found if isinstance(path, str)), None)


def why_not_downloaded(name: str, error: BaseException) -> str:
    """The hub's client wraps what went wrong in errors of its own."""
    causes = [error]
    while cause := causes[-1].__cause__ or causes[-1].__context__:
        causes.append(cause)
    again = "and run again: what has arrived is kept."
    if any(isinstance(cause, GatedRepoError) for cause in causes):
        return f"Model {name} is gated. Accept its terms at the hub, log in with `hf auth login`, and run again."
    if any(isinstance(cause, HfHubHTTPError) and cause.response.status_code == 429 for cause in causes):
        return f"The hub has had too many requests to send {name}. Wait some minutes or log in, {again}"
    if any(os.strerror(errno.ENOSPC) in str(cause) for cause in causes):
        return f"The disk is too full for model {name}. Free some space or set HF_HOME to another disk, {again}"
    return (
        f"Model {name} is no folder and cannot be downloaded ({type(error).__name__}). Check the name and the "
        f"network, {again} Offline, first run `make models` where there is a network."
    )


def download(name: str, weights: bool = True) -> Path:
    """A whole copy in the cache is used as it is, so that a study never changes model half-way."""
    repository, _, revision = name.partition("@")
    fetch = partial(snapshot_download, repository, revision=revision or None, ignore_patterns="*/*")
    try:
        if (folder := cached_copy(repository, revision or None)) and is_whole(folder):
            return folder
        folder = Path(fetch(allow_patterns=SMALL_FILES))
        for patterns in WEIGHT_FILES if weights else ():  # of the first kind that it has
            folder = Path(fetch(allow_patterns=patterns))
            if weight_files(folder):
                break
        return folder
    except Exception as error:  # the hub's client passes on its HTTP library's errors
        raise StudyError(why_not_downloaded(name, error)) from error


def local_folder(name: str) -> Path | None:
    return next((folder for folder in (WEIGHTS / name, Path(name).expanduser()) if folder.is_dir()), None)


def check_adapter(name: str) -> None:
    """Before any weights are downloaded."""
    if not ((local_folder(name) or download(name, weights=False)) / "adapter_config.json").exists():
        raise StudyError(
            f"Model {name} is no adapter, and the words model needs one. Set reader.model to words-adapter or "
            "receipts-adapter, which are for flan-t5-small, or to a LoRA adapter that you have tuned on a flan-t5."
        )


@cache
def locate(name: str) -> Model:
    local = local_folder(name)
    folder = local or download(name)
    if not weight_files(folder):
        raise StudyError(f"Model {name} has no weights. Give a hub name, or a folder written by `save_pretrained`.")
    if missing := missing_shards(folder):
        raise StudyError(f"Model {name} lacks {some_of(missing)}. Copy all of it, or run `make models` with a network.")
    hashes = [file_hash(path) for path in sorted(folder.iterdir()) if path.is_file()] if local else None
    revision = f"{folder.name}@{fingerprint(hashes)}" if local else f"{name.partition('@')[0]}@{folder.name}"
    try:
        if (folder / "adapter_config.json").exists():
            base = locate(json.loads((folder / "adapter_config.json").read_bytes())["base_model_name_or_path"])
            return Model(folder, f"{revision} on {base.revision}", base.config, base)
        return Model(folder, revision, json.loads((folder / "config.json").read_bytes()))
    except (OSError, ValueError, KeyError) as error:
        raise StudyError(
            f"Model {name} has no readable configuration ({first_line(error)}). Get a fresh copy."
        ) from error


def is_small(settings: ReaderSettings) -> bool:
    """Whether it is a small Pix2Struct, which reads only typeset pages."""
    return settings.traits.is_papers and bool(locate(settings.model).config.get("typeset"))


@cache
def header_font(settings: ReaderSettings) -> Path | None:
    """None for a reader that needs none: SmolVLM takes text, and the small Pix2Struct has its own glyphs."""
    if not settings.traits.is_papers or is_small(settings):
        return None
    if settings.font:
        if not Path(settings.font).is_file():
            raise StudyError(f"The font {settings.font} does not exist. Set reader.font to a TrueType file.")
        return Path(settings.font)
    try:
        return Path(hf_hub_download(*HUB_FONT))
    except Exception as error:
        why = why_not_downloaded(HUB_FONT[0], error)
        raise StudyError(f"{why} Or set reader.font to Arial's file, which is all that is needed of it.") from error


def prior_kind(model: Model) -> str:
    """Retrievers are known by their backbone; any text encoder makes an OCR prior."""
    if str(model.config.get("model_type")).startswith("col"):
        raise StudyError(
            f"Model {model.revision} is a retriever in transformers' own format, which is not read. Set prior.model to "
            "a ColPali or ColSmol in colpali-engine's format, such as vidore/colpali-v1.2, whose name lacks -hf."
        )
    return {"paligemma": "colpali", "idefics3": "colsmol"}.get(model.config.get("model_type", ""), "ocr")


def reads_queries_two_ways(name: str) -> bool:
    """Whether it matters how this prior reads a query. The small ColPalis have no attention."""
    return prior_kind(locate(name)) == "colpali" and "page_canvas" not in locate(name).config
