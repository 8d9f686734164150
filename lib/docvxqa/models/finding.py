"""Finds a model's files: shipped with this package, in a folder, or on the hub. Nothing is loaded here."""

import json
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any

from docvxqa.core.errors import StudyError, first_line
from docvxqa.core.folders import WEIGHTS
from docvxqa.core.settings import ReaderSettings
from docvxqa.store.contents import content_hash
from docvxqa.store.files import file_hash, fingerprint
from huggingface_hub import hf_hub_download, model_info, try_to_load_from_cache

HUB_FONT = ("ybelkada/fonts", "Arial.TTF")  # the pretrained Pix2Struct read its questions in this font
CONFIGS = ["config.json", "adapter_config.json"]
SMALL_FILES = [
    *CONFIGS,
    "generation_config.json",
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


def download(name: str) -> Path:
    """A whole copy in the cache is used as it is, so that a study never changes model half-way."""
    try:
        for config in CONFIGS:
            folder = Path(found).parent if isinstance(found := try_to_load_from_cache(name, config), str) else None
            if folder and weight_files(folder) and has_vocabulary(folder):  # another program may have fetched a part
                return folder
        # File by file, which mirrors of the hub serve too. The weights come last, since they mark a copy as whole.
        offered = [file.rfilename for file in model_info(name).siblings or () if "/" not in file.rfilename]
        small, *kinds = ([f for f in offered if any(fnmatch(f, p) for p in ps)] for ps in (SMALL_FILES, *WEIGHT_FILES))
        return [Path(hf_hub_download(name, file)) for file in small + (kinds[0] or kinds[1])][0].parent
    except Exception as error:  # the hub's client passes on its HTTP library's errors
        cause = f"Model {name} is no folder and cannot be downloaded ({type(error).__name__})"
        raise StudyError(f"{cause}. Check the name and the network, or give a folder that holds the model.") from error


@cache
def locate(name: str) -> Model:
    local = next((folder for folder in (WEIGHTS / name, Path(name).expanduser()) if folder.is_dir()), None)
    folder = local or download(name)
    if not weight_files(folder):
        raise StudyError(f"Model {name} has no weights. Give a hub name, or a folder written by `save_pretrained`.")
    hashes = [file_hash(path) for path in sorted(folder.iterdir()) if path.is_file()] if local else None
    revision = f"{folder.name}@{fingerprint(hashes)}" if local else f"{name}@{folder.name}"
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
    """Whether it is the small Pix2Struct, which reads only generated pages."""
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
        raise StudyError(
            f"The header font cannot be downloaded from {HUB_FONT[0]}. Set reader.font to Arial's file."
        ) from error


def prior_kind(model: Model) -> str:
    """Retrievers are known by their backbone; any text encoder makes an OCR prior."""
    return {"paligemma": "colpali", "idefics3": "colsmol"}.get(model.config.get("model_type", ""), "ocr")
