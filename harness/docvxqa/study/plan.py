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
from docvxqa.core.settings import CHANGES_NO_RESULT, Settings
from docvxqa.data.catalogue import Data, load_data
from docvxqa.data.fingerprints import examples_fingerprint
from docvxqa.models.finding import header_font, locate
from docvxqa.store.code import LIBRARY, code_hashes
from docvxqa.store.contents import kept_in
from docvxqa.store.files import check_version, file_hash, fingerprint
from docvxqa.store.notes import read_notes
from docvxqa.store.user_code import cache_key
from docvxqa.study.notebooks import notebook_hash, notebook_path
from docvxqa.study.stages import FIDELITY, STAGES, Stage
from docvxqa.study.upstream import RECORD, source_hashes
from vxqa.example import SPLITS, Example

MANIFEST = "manifest.json"
WORK_LOG = ".work.json"  # a notebook's word to the runner that it reached its end
RUNNING_STAGE = "DOCVXQA_STAGE"  # the variable by which the runner tells a notebook which stage it is part of
RUNNING_CODE = "DOCVXQA_CODE"  # and the hash of its measuring cells, as the runner read them
RULE_VERSION = 4  # the first format version whose verdicts follow today's rule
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
    return [record for record in records if record["format_version"] >= RULE_VERSION]


def main_run(folder: Path) -> Path:
    """A profile's trained run of its own recipe and first seed. It is known by what it holds, and not by its name."""
    if manifest := read_manifest(folder / "train"):
        settings = manifest["settings"]
        wanted = stored_recipe(settings["recipe"]).training_fields(), settings["train"]["seeds"][0]
        for path in (folder / "train" / name for name in manifest["outputs"]):
            if (notes := read_notes(path)) and (
                stored_recipe(notes["recipe"]).training_fields(),
                notes["seed"],
            ) == wanted:
                return path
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
    def page_hashes(self) -> Path:
        return self.folder / "cache" / "hashes.json"

    @property
    def upstream(self) -> Path | None:
        """The checkout to audit: a folder as given, or where a URL was cloned to."""
        given = self.settings.discrepancies.upstream
        return None if given is None else Path(given) if Path(given).is_dir() else self.folder / "upstream"

    @cached_property
    def data(self) -> Data:
        return load_data(self.settings.data, training=self.settings.trains)

    def labelled_questions(self, count: int) -> list[Example]:
        """Test questions that have labelled boxes, perhaps more than the tables use."""
        sets = {name: sizes.model_copy(update={"test": count}) for name, sizes in self.settings.data.sets.items()}
        data = load_data(self.settings.data.model_copy(update={"sets": sets}), training=self.settings.trains)
        return [example for example in data.test if example.answer_boxes]

    def name_of(self, examples: Sequence[Example]) -> str:
        with kept_in(self.page_hashes):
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
        if ":" in self.settings.reader.kind:
            from docvxqa.models.user_reader import user_reader_name  # imports torch

            revisions["user's reader"] = user_reader_name(self.settings.reader)
        return revisions | {role: file_hash(Path(path)) for role, path in files.items() if path}

    @cached_property
    def pixel_judge(self) -> str:
        """Its revision. It is found only for the stage that needs it, since it is a large download."""
        name = self.settings.fidelity.pixel_judge
        return locate(name).revision if name else ""

    def explainer_keys(self, stage: Stage) -> dict[str, str | None]:
        """For each of the user's explainers that the stage tests, its `cache_key`, if it has one."""
        return {name: cache_key(name) for name in self.settings.evaluate.explainers} if stage.has_rivals else {}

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
        if stage.needs_second_judge and self.pixel_judge:
            hashes["the pixel judge"] = self.pixel_judge
        if stage.reads_paper:
            hashes["params/paper_values.csv"] = file_hash(self.root / "params/paper_values.csv")
        if stage.audits:
            hashes[RECORD] = file_hash(self.root / RECORD)
            sources = source_hashes(self.upstream) if self.upstream else {}
            hashes |= {f"upstream/{name}": value for name, value in sources.items()}
        if stage.pairs and (shipped := self.root / f"params/references/{self.settings.profile}.parquet").exists():
            hashes["the published rows"] = file_hash(shipped)
        if stage.reports:
            hashes |= {f"summary/{p.stem}": file_hash(p) for p in sorted(self.root.glob("params/references/*.json"))}
            committed = sorted([*self.reference.glob("*/rows.parquet"), *self.reference.glob("*/*.verdict.json")])
            hashes |= {f"reference/{p.parent.name}/{p.name}": file_hash(p) for p in committed}
        return hashes

    def code(self, stage: Stage) -> dict[str, str]:
        """By file: the stage's notebooks, and all the code that any stage may use."""
        paths = map(notebook_path, stage.notebooks)
        hashes = {path.as_posix(): notebook_hash(self.root / path) for path in paths}
        with kept_in(self.page_hashes):
            hashes |= code_hashes(LIBRARY, PACKAGE, self.root / "notebooks", measuring=False)
        if stage.reports:
            hashes |= {f"report/{path.name}": file_hash(path)[:16] for path in sorted(PACKAGE.glob("report/page.*"))}
        return hashes | {f"the cache_key of {name}": key or "" for name, key in self.explainer_keys(stage).items()}

    def settings_of(self, stage: Stage) -> dict[str, Any]:
        """Those that can change the stage's results, each by its dotted name."""
        sections = self.settings.model_dump(include=set(stage.sections))
        if "train" in sections and "recipe" not in sections:
            sections["recipe"] = self.settings.recipe.training_fields()
        ignored = {f"{section}.{name}" for section, names in CHANGES_NO_RESULT.items() for name in names}
        ignored |= set() if stage.has_rivals else {"evaluate.explainers", "evaluate.rivals"}
        ignored |= set() if stage.audits else {"discrepancies.upstream"}
        flat: dict[str, Any] = {}
        for section, values in sections.items():
            flat |= {f"{section}.{n}": v for n, v in values.items()} if isinstance(values, dict) else {section: values}
        return {name: value for name, value in flat.items() if name not in ignored}

    def ingredients(self, stage: Stage) -> dict[str, dict[str, str]]:
        """All that a stage's results depend on, as hashes by name. Causes come before their effects."""
        roles = self.models if "train" in stage.sections else self.models.keys() & {"reader", "user's reader", "prior"}
        return {
            "settings": {name: fingerprint(value)[:8] for name, value in self.settings_of(stage).items()},
            "models": {f"the {role}": fingerprint(self.models[role])[:8] for role in roles},
            "code": self.code(stage),
            "inputs": self.inputs(stage),
        }

    def key(self, stage: Stage) -> str:
        return fingerprint(self.ingredients(stage))

    def is_current(self, stage: Stage) -> bool:
        folder = self.folder / stage.name
        manifest = read_manifest(folder)
        return manifest is not None and manifest.get("key") == self.key(stage) and not altered_outputs(folder)

    def what_changed(self, stage: Stage) -> list[str]:
        """Since the stage last finished. Another stage's results are named only if nothing else explains it."""
        manifest = read_manifest(self.folder / stage.name) or {}
        before = manifest.get("ingredients", {}) | {"inputs": manifest.get("inputs")}
        changed: list[str] = []
        for kind, now in self.ingredients(stage).items() if "ingredients" in manifest else ():
            names = [name for name in now | before[kind] if now.get(name) != before[kind].get(name)]
            results = [name for name in names if name.startswith(tuple(f"{other}/" for other in STAGES))]
            changed += [name for name in names if name not in results]
            changed = changed or [f"the results of {name.split('/')[0]}" for name in results]
        return list(dict.fromkeys(changed))
