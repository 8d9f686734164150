"""One profile's run: its settings, questions and folders, and which stages are finished."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from docvxqa.core.errors import StudyError
from docvxqa.core.folders import tool
from docvxqa.core.settings import Settings
from docvxqa.data.catalogue import Data, examples_fingerprint, load_data
from docvxqa.models.finding import header_font, locate
from docvxqa.store.files import check_version, file_hash, fingerprint
from docvxqa.study.stages import FIDELITY, STAGES, Stage, stage_code
from docvxqa.study.upstream import RECORD, source_hashes

MANIFEST = "manifest.json"
RECEIPT = ".receipt.json"  # a notebook's word to the runner that it reached its end
RUNNING_STAGE = "DOCVXQA_STAGE"  # the variable by which the runner tells a notebook which stage it is part of
PARTS = "parts"  # rows of an unfinished stage
PRODUCTS = (".safetensors", ".parquet", ".csv", ".json")  # what later stages read, unlike notebooks and figures


def read_manifest(folder: Path) -> dict[str, Any] | None:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        version = manifest["format_version"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
    check_version(version, folder / MANIFEST)
    return manifest


def altered_outputs(folder: Path) -> list[Path]:
    outputs = (read_manifest(folder) or {}).get("outputs", {})
    paths = {folder / name: expected for name, expected in outputs.items()}
    return [path for path, expected in paths.items() if not path.is_file() or file_hash(path) != expected]


def main_run(folder: Path) -> Path:
    """A profile's DocVXQA model, of its first seed."""
    names = [name for name in (read_manifest(folder / "train") or {}).get("outputs", {}) if "/S+M+TI-" in name]
    if not names:
        raise StudyError(
            f"{folder} has no trained model. Run `make train PROFILE={folder.name}`, or give a run's file."
        )
    return folder / "train" / names[0]


@dataclass(frozen=True)
class Plan:
    settings: Settings
    root: Path
    out: Path

    @property
    def folder(self) -> Path:
        return self.out / self.settings.profile

    @property
    def reference(self) -> Path:
        return self.root / "outputs" / "reference" / self.settings.profile

    @property
    def upstream(self) -> Path | None:
        """The checkout to audit: a folder as given, or where a URL was cloned to."""
        given = self.settings.discrepancies.upstream
        return None if given is None else Path(given) if Path(given).is_dir() else self.folder / "upstream"

    @cached_property
    def data(self) -> Data:
        return load_data(self.settings.data, training=self.settings.trains)

    @cached_property
    def questions(self) -> dict[str, str]:
        return {split: examples_fingerprint(getattr(self.data, split)) for split in ("train", "validation", "test")}

    @cached_property
    def models(self) -> dict[str, str]:
        revisions = {
            "reader": locate(self.settings.reader.model).revision,
            "prior": locate(self.settings.prior.model).revision,
        }
        files = {
            "font": header_font(self.settings.reader),
            "weights": self.settings.reader.weights,
            "checkpoint": self.settings.checkpoint,
            "run": self.settings.run,
        }
        return revisions | {role: file_hash(Path(path)) for role, path in files.items() if path}

    @property
    def is_older(self) -> bool:
        """Whether an earlier release's `docvxqa init` made this folder."""
        return not (self.root / f"notebooks/{STAGES['controls'].notebooks[0]}.ipynb").exists()

    def left_out(self, stage: Stage) -> str | None:
        """Why this run cannot have the stage, if it cannot."""
        if (stage.name == "controls" or stage.one_check) and self.is_older:
            return "this folder's notebooks are too old for it; `docvxqa init` makes a folder that has it"
        if stage.trains_more and not self.settings.trains:
            return "it needs other training runs than the given one"
        if stage.trains_more and stage.name in FIDELITY and not self.settings.fidelity.train:
            return "it needs more training runs, and fidelity.train is false"
        return None

    def sources(self, stage: Stage) -> list[str]:
        """The stages that it reads. The report also takes the fidelity studies that are up to date."""
        optional = [name for name in FIDELITY if stage.name == "report" and self.is_current(STAGES[name])]
        return [name for name in (*stage.needs, *optional) if not self.left_out(STAGES[name])]

    def inputs(self, stage: Stage) -> dict[str, str]:
        hashes = {f"questions/{split}": value for split, value in self.questions.items()}
        for name in self.sources(stage):
            outputs = (read_manifest(self.folder / name) or {}).get("outputs", {})
            hashes |= {f"{name}/{file}": value for file, value in outputs.items() if file.endswith(PRODUCTS)}
        if stage.name.startswith(("table", "discrepancies", "report")):
            hashes["params/paper_values.csv"] = file_hash(self.root / "params/paper_values.csv")
        if stage.name.startswith("discrepancies"):
            hashes[RECORD] = file_hash(self.root / RECORD)
            sources = source_hashes(self.upstream) if self.upstream else {}
            hashes |= {f"upstream/{name}": value for name, value in sources.items()}
        if self.is_older:
            hashes["older folder"] = tool("older_folder").version()
        if stage.name == "report":
            hashes |= {f"summary/{p.stem}": file_hash(p) for p in sorted(self.root.glob("params/references/*.json"))}
            hashes |= {
                f"reference/{p.parent.name}": file_hash(p) for p in sorted(self.reference.glob("table*/rows.parquet"))
            }
        return hashes

    def key(self, stage: Stage) -> str:
        """Changes when the stage's own settings, code or inputs do."""
        own = self.settings.model_dump(
            include=set(stage.sections), exclude=None if stage.has_rivals else {"evaluate": {"explainers", "rivals"}}
        )
        if stage.name == "train":
            own["recipe"] = self.settings.recipe.training_fields()
        if stage.name == "controls":  # `sensitive` asks the freezing check's own questions
            own["questions"] = self.settings.discrepancies.questions
        models = self.models if "reader" in own else self.models["prior"]
        return fingerprint(own, models, stage_code(stage, self.root, self.settings), self.inputs(stage))

    def is_current(self, stage: Stage) -> bool:
        folder = self.folder / stage.name
        manifest = read_manifest(folder)
        return manifest is not None and manifest.get("key") == self.key(stage) and not altered_outputs(folder)
