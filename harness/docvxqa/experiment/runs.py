"""A trained model and its file."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from docvxqa.core.errors import StudyError
from docvxqa.core.folders import WEIGHTS, find_root
from docvxqa.core.recipe import Recipe, stored_recipe
from docvxqa.core.settings import ReaderSettings
from docvxqa.experiment.history import History, stored_history
from docvxqa.models.finding import is_small, locate
from docvxqa.models.loading import load_reader
from docvxqa.models.user_reader import behaviour
from docvxqa.recipes import new_head, wired
from docvxqa.store.checkpoints import load_strictly, read_checkpoint
from docvxqa.store.contents import content_hash
from docvxqa.store.files import file_hash
from docvxqa.store.tensors import Tensors, load_tensors, save_tensors
from docvxqa.store.user_code import refuse_unnamed_head
from torch import nn
from vxqa.reader import Reader
from vxqa.released.evaluation import authors_key


@dataclass
class Run:
    reader: Reader
    head: nn.Module
    recipe: Recipe
    seed: int
    settings: ReaderSettings
    losses: History = field(default_factory=History)
    snapshots: Tensors = field(default_factory=dict)  # the first validation questions' masks, by step
    moments: dict[str, Tensors] = field(default_factory=dict)  # while it trains: its `halfway` and `best` weights

    @property
    def history(self) -> list[dict[str, Any]]:
        """Each step's losses, and each validation's."""
        return self.losses.rows()

    @property
    def reads_only_generated(self) -> bool:
        return is_small(self.settings)

    def evaluated_as(self, recipe: Recipe) -> "Run":
        """The same weights, under a recipe that differs only at evaluation."""
        return replace(self, reader=wired(self.reader, recipe), recipe=recipe)

    def with_authors_boxes(self) -> "Run":
        """As the paper's protocol evaluates it."""
        return self.evaluated_as(self.recipe.but(box_ranking=True))

    def parts(self, trainable: bool = False) -> nn.ModuleDict:
        frozen = {"encoder": self.recipe.encoder_frozen, "decoder": self.recipe.decoder_frozen, "head": False}
        parts = {"encoder": self.reader.encoder, "decoder": self.reader.decoder, "head": self.head}
        return nn.ModuleDict({name: part for name, part in parts.items() if not (trainable and frozen[name])})


def new_run(settings: ReaderSettings, recipe: Recipe, head_width: int, seed: int, cache: Path | None = None) -> Run:
    reader = wired(load_reader(settings, cache), recipe)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        head = new_head(recipe, reader.feature_size, head_width, reader.slots)
    return Run(reader, head.to(reader.device).eval(), recipe, seed, settings)


def save_run(run: Run, path: Path, settings: ReaderSettings, **notes: Any) -> None:
    """Only what training could change is stored; the notes name the model that the rest comes from."""
    snapshots = {f"snapshot.{step}": masks for step, masks in run.snapshots.items()}
    about = {"reader": settings.model_dump(), "recipe": run.recipe.model_dump(), "seed": run.seed}
    about["reader_hash"] = locate(settings.model).weights_hash()
    if ":" in settings.kind:
        about["behaviour"] = behaviour(settings)
    tensors = run.parts(trainable=True).state_dict() | snapshots | {"history": run.losses.tensor()}
    save_tensors(path, tensors, **about, **notes)


def changed_reader(notes: dict[str, Any], settings: ReaderSettings) -> str:
    """What tells this reader from the one that a run's notes name. A head means nothing on other features."""
    then = notes.get("models", {})
    model = locate(settings.model)
    # Two of the shipped runs name only a revision, which a hub moves on even when the weights stay.
    weights = notes.get("reader_hash") or json.loads((WEIGHTS / "runs/readers.json").read_bytes()).get(
        then.get("reader")
    )
    if then.get("reader", model.revision) != model.revision and weights != model.weights_hash():
        return f"it was {then['reader']}, and is now {model.revision}"
    if then and then.get("weights") != (settings.weights and file_hash(Path(settings.weights))):
        return "reader.weights has changed"
    if "behaviour" in notes and not np.allclose(notes["behaviour"], behaviour(settings), rtol=1e-3, equal_nan=True):
        return f"{settings.kind} no longer computes what it did"
    for name, content in notes.get("reader_files", {}).items():  # format version 3 knew such a reader by these
        path = find_root() / name
        if content != (content_hash(path) if path.is_file() else "missing"):
            return f"{name} has changed"
    return ""


def load_run(
    path: Path,
    settings: ReaderSettings | None = None,
    cache: Path | None = None,
    head: str | None = None,
    **changes: Any,
) -> Run:
    """Without `settings`, the reader is the one that the run was trained on. `changes` are made to either."""
    tensors, notes = load_tensors(path)
    if "recipe" not in notes:
        raise StudyError(f"{path} is not a trained run. Choose a file from a stage's runs/ folder.")
    recipe = stored_recipe(notes["recipe"])
    refuse_unnamed_head(recipe.head, head, path)
    settings = ReaderSettings(**(settings.model_dump() if settings else notes["reader"]) | changes)
    if changed := changed_reader(notes, settings):
        raise StudyError(f"{path} was trained on another model: {changed}. Restore that model, or train again.")
    run = new_run(settings, recipe, len(tensors.get("head.0.weight", ())), notes["seed"], cache)
    run.losses = stored_history(tensors, notes)
    run.snapshots = {n.removeprefix("snapshot."): tensors.pop(n) for n in list(tensors) if n.startswith("snapshot.")}
    load_strictly(run.parts(trainable=True), tensors, path)
    return run


def load_authors_run(path: Path, settings: ReaderSettings, recipe: Recipe, head_width: int) -> Run:
    stored, run = read_checkpoint(path), new_run(settings, recipe, head_width, seed=0)
    load_strictly(run.parts(), stored, path, authors_key)
    return run
