"""One profile's run: its settings, questions and folders, and which stages are finished."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from docvxqa.core.errors import StudyError
from docvxqa.core.folders import PACKAGE
from docvxqa.core.recipe import stored_recipe
from docvxqa.core.settings import Settings
from docvxqa.data.catalogue import Data, load_data
from docvxqa.data.fingerprints import examples_fingerprint
from docvxqa.models.finding import header_font, locate
from docvxqa.store.code import package_code, study_code
from docvxqa.store.contents import content_hash, kept_in
from docvxqa.store.files import check_version, file_hash, fingerprint
from docvxqa.store.notes import read_notes
from docvxqa.store.profiles import dotted
from docvxqa.store.user_code import cache_key
from docvxqa.study.notebooks import notebook_path, sources_in, user_code_in
from docvxqa.study.stages import FIDELITY, STAGES, Stage
from docvxqa.study.upstream import RECORD, is_checkout_folder, source_hashes
from vxqa.example import SPLITS, Example

MANIFEST = "manifest.json"
WORK_LOG = ".work.json"  # a notebook's word to the runner that it reached its end
PRINTED = "printed.txt"  # a stage's tables and notes, as plain text
LAUNCH = "DOCVXQA_LAUNCH"  # the variable by which the runner tells a notebook its stage and its settings
RULE_VERSION = 5  # the first format version whose verdicts follow today's rule
PRODUCTS = (".safetensors", ".parquet", ".csv", ".json")  # what later stages read, unlike notebooks and figures


def is_read(name: str, by: Stage) -> bool:
    """Timings differ from run to run, and only the report shows them."""
    return name.endswith(PRODUCTS) and (by.reports or name != "costs.csv")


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


def in_manifest(folder: Path, name: str) -> bool:
    """Whether a stage's manifest lists this file. Anything else in its folder is somebody's own."""
    return name in (read_manifest(folder) or {}).get("outputs", {}) and (folder / name).is_file()


def read_verdicts(folder: Path) -> list[dict[str, Any]]:
    """What a finished stage wrote with `Study.judge`. Verdicts by an earlier rule are withdrawn, and left out."""
    paths = [path for path in sorted(folder.glob("*.verdict.json")) if in_manifest(folder, path.name)]
    records = [json.loads(path.read_bytes()) for path in paths]
    current = [record for record in records if record["format_version"] >= RULE_VERSION]
    return sorted(current, key=lambda record: record["place"])


def stored_settings(manifest: dict[str, Any]) -> Settings:
    """Up to format version 4, a random head took `cold_lr`, if there was one."""
    settings = manifest["settings"]
    training = dict(settings["train"])
    training["head_lr"] = training.pop("cold_lr", None) or training["head_lr"]
    return Settings(**settings | {"recipe": stored_recipe(settings["recipe"]), "train": training})


def main_run(folder: Path) -> Path:
    """A profile's trained run of its own recipe and first seed. It is known by what it holds, and not by its name."""
    manifest = read_manifest(folder / "train") or {"outputs": {}}
    for name in manifest["outputs"]:
        notes, settings = read_notes(folder / "train" / name), stored_settings(manifest)
        is_of_recipe = notes and stored_recipe(notes["recipe"]).training_fields() == settings.recipe.training_fields()
        if is_of_recipe and notes["seed"] == settings.seeds[0]:
            return folder / "train" / name
    raise StudyError(f"{folder} has no trained model. Run `make train PROFILE={folder.name}`, or give a run's file.")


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

    def make_command(self, targets: Sequence[str], overrides: Sequence[str]) -> str:
        variables = {"PROFILE": self.settings.profile, "OUT": str(self.out), "SET": shlex.join(overrides)}
        given = [f"{name}={shlex.quote(value.replace('$', '$$'))}" for name, value in variables.items() if value]
        return " ".join(["make", *targets, *given])

    def unfinished(self, stage: str) -> Path:
        """Where a running stage writes, so that a failure leaves its last results as they were."""
        return self.folder / ".unfinished" / stage.replace("/", "-")

    @property
    def cache(self) -> Path:
        return self.folder / "cache"

    @property
    def upstream(self) -> Path | None:
        """The checkout to audit: a folder as given, or where a URL was cloned to."""
        given = self.settings.discrepancies.upstream
        if given is None:
            return None
        return Path(given) if is_checkout_folder(given) else self.folder / "upstream"

    @cached_property
    def data(self) -> Data:
        settings = self.settings
        as_released = settings.recipe.batch_background and settings.data.questions  # a page's batch mates count
        return load_data(settings.data, settings.trains, settings.evaluate.batch_size if as_released else 1)

    def labelled_questions(self, count: int) -> list[Example]:
        """Test questions that have labelled boxes, perhaps more than the tables use."""
        sets = {name: sizes.model_copy(update={"test": count}) for name, sizes in self.settings.data.sets.items()}
        data = load_data(self.settings.data.model_copy(update={"sets": sets}), training=self.settings.trains)
        return [example for example in data.test if example.answer_boxes]

    def name_of(self, examples: Sequence[Example]) -> str:
        with kept_in(self.cache / "hashes.json"):
            return examples_fingerprint(examples)

    @cached_property
    def questions(self) -> dict[str, str]:
        return {split: self.name_of(getattr(self.data, split)) for split in SPLITS}

    @cached_property
    def models(self) -> dict[str, str]:
        revisions = {
            "reader": locate(self.settings.reader.model).revision,
            "prior": locate(self.settings.prior.model).revision,
        }
        if judge := self.settings.fidelity.second_judge:
            revisions["judge"] = locate(judge).revision
        files = {
            "font": header_font(self.settings.reader),
            "weights": self.settings.reader.weights,
            "checkpoint": self.settings.checkpoint,
            "run": self.settings.run,
        }
        return revisions | {role: file_hash(Path(path)) for role, path in files.items() if path}

    @cached_property
    def study_code(self) -> dict[str, str]:
        return study_code(self.root, self.out)

    def user_code(self, stage: Stage) -> dict[str, str | None]:
        """What of the user's own the stage runs, each with its `cache_key`, if it has one."""
        named = [*self.settings.user_code, *(self.settings.evaluate.explainers if stage.has_rivals else ())]
        in_notebooks = user_code_in(self.root, stage.notebooks, self.study_code)
        return {name: cache_key(name) for name in named} | dict.fromkeys(in_notebooks)

    def left_out(self, stage: Stage) -> str | None:
        """Why this run cannot have the stage, if it cannot."""
        if stage.trains_more and not self.settings.trains:
            return "it needs other training runs than the given one"
        if stage.trains_more and stage.is_fidelity and not self.settings.fidelity.train:
            return "it needs more training runs, and fidelity.train is false"
        if stage.needs_second_judge and not self.settings.fidelity.second_judge:
            return "fidelity.second_judge names no model"
        return None

    def sources(self, stage: Stage) -> list[str]:
        """The stages that it reads."""
        optional = [name for name in FIDELITY if stage.reports and self.is_current(STAGES[name])]
        return [name for name in (*stage.needs, *optional) if not self.left_out(STAGES[name])]

    def inputs(self, stage: Stage) -> dict[str, str]:
        hashes = {f"questions/{split}": value for split, value in self.questions.items()}
        if count := stage.labelled(self.settings):
            hashes["questions/labelled"] = self.name_of(self.labelled_questions(count))
        for name in self.sources(stage):
            outputs = (read_manifest(self.folder / name) or {}).get("outputs", {})
            hashes |= {f"{name}/{file}": value for file, value in outputs.items() if is_read(file, stage)}
        if stage.needs_second_judge and self.settings.fidelity.pixel_judge:  # only here, since it is a large download
            hashes["the pixel judge"] = locate(self.settings.fidelity.pixel_judge).revision
        hashes["params/paper_values.csv"] = file_hash(self.root / "params/paper_values.csv")
        if stage.audits:
            hashes[RECORD] = file_hash(self.root / RECORD)
            sources = source_hashes(self.upstream) if self.upstream else {}
            hashes |= {f"upstream/{name}": value for name, value in sources.items()}
        if stage.pairs or stage.reports:
            published = [*self.root.glob("params/references/*"), *self.reference.glob("*/manifest.json")]
            hashes |= {path.relative_to(self.root).as_posix(): content_hash(path) for path in sorted(published)}
        return hashes

    def code(self, stage: Stage) -> dict[str, str]:
        """By file: the stage's notebooks, prose included, and all the code that any stage may use."""
        paths = map(notebook_path, stage.notebooks)
        hashes = {path.as_posix(): fingerprint(sources_in(self.root / path)) for path in paths}
        if stage.reports:
            hashes |= {f"report/{path.name}": content_hash(path) for path in sorted(PACKAGE.glob("report/page.*"))}
        keys = {f"the cache_key of {name}": key for name, key in self.user_code(stage).items() if key}
        return hashes | package_code() | self.study_code | keys

    def ingredients(self, stage: Stage) -> dict[str, dict[str, str]]:
        """All that a stage's results depend on, as hashes by name. Causes come before their effects."""
        return {
            "settings": {name: fingerprint(value)[:8] for name, value in dotted(self.settings.model_dump())},
            "models": {f"the {role}": fingerprint(revision)[:8] for role, revision in self.models.items()},
            "code": self.code(stage),
            "inputs": self.inputs(stage),
        }

    def is_current(self, stage: Stage) -> bool:
        folder = self.folder / stage.name
        key = (read_manifest(folder) or {}).get("key")
        return key is not None and key == fingerprint(self.ingredients(stage)) and not altered_outputs(folder)

    def what_changed(self, stage: Stage) -> list[str]:
        """Of the first kind of ingredient that has, since the stage last finished."""
        manifest = read_manifest(self.folder / stage.name) or {}
        if "ingredients" not in manifest:
            return []
        before = manifest["ingredients"] | {"inputs": manifest["inputs"]}
        for kind, now in self.ingredients(stage).items():
            if changed := [name for name in now | before[kind] if now.get(name) != before[kind].get(name)]:
                return changed
        return []
