"""From settings and questions to a run's files. A run is named after this module, and all the code that it imports."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from docvxqa.core.recipe import Recipe
from docvxqa.core.settings import SHAPES_NO_RUN, Settings
from docvxqa.data.fingerprints import examples_fingerprint
from docvxqa.experiment.copying import copy_prior
from docvxqa.experiment.priors import Priors, prior_name
from docvxqa.experiment.runs import new_run, save_run
from docvxqa.experiment.training import train
from docvxqa.models.user_parts import computed_by
from docvxqa.models.user_reader import behaviour
from docvxqa.store.code import code_hash, refuse_edited_code
from docvxqa.store.files import fingerprint
from docvxqa.store.processes import process, wait_for_everyone
from docvxqa.store.tensors import quick_hash
from docvxqa.store.user_code import cache_key
from vxqa.example import Example

COPY = "warm-only"  # the name of a head that only copies the prior


def moment_path(run: Path, moment: str) -> Path:
    """A run's own file has its `best` weights. Those at `halfway` and at the `last` step lie in folders beside it."""
    return run if moment == "best" else run.parent / moment / f"{moment}-{run.name}"


@dataclass
class Trainer:
    settings: Settings
    models: dict[str, str]
    examples: Sequence[Example]
    validation: Sequence[Example]
    priors: Callable[[Recipe], Priors]
    study_code: dict[str, str]  # which counts wherever code of the user's takes part
    cache: Path

    @cached_property
    def shared_name(self) -> str:
        """All that a run depends on, but for its recipe and seed."""
        settings, kind = self.settings, self.settings.reader.kind
        reader: list[object] = [settings.reader.model_dump(exclude={"gradient_checkpointing"})]
        reader += [self.models.get(role) for role in ("reader", "font", "weights")]
        if ":" in kind:  # whatever its code reads shows in what it computes on the very questions
            asked = [*self.examples, *self.validation]
            reader.append(cache_key(kind) or [self.study_code, behaviour(settings.reader, asked)])
        training = settings.train.model_dump(exclude={*SHAPES_NO_RUN, "pass_size"})
        questions = [examples_fingerprint(self.examples), examples_fingerprint(self.validation)]
        return fingerprint(reader, training, questions, prior_name(settings.prior), code_hash(__name__))

    def name(self, recipe: Recipe, seed: int, copies: bool) -> str:
        together = self.settings.train.pass_size if recipe.couples_batch else None  # else it only saves memory
        parts = []
        if recipe.variant:
            run = new_run(self.settings.reader, recipe, self.settings.train.head_width, seed, self.cache)
            computed = computed_by(run.head, run.reader.feature_size, recipe.minimality)
            parts = [self.study_code, quick_hash(run.head.state_dict().values()), computed]
        return fingerprint(self.shared_name, recipe.training_fields(), seed, copies, together, parts)

    def train(self, recipe: Recipe, seed: int, copies: bool, path: Path) -> None:
        settings = self.settings
        run = new_run(settings.reader, recipe, settings.train.head_width, seed, self.cache)
        prior_of = self.priors(recipe).lookup(recipe.prior_source, recipe.all_query_tokens)
        if copies:
            copy_prior(run, settings.train, self.examples, prior_of)
            run.moments["best"] = run.parts(trainable=True).state_dict()
        else:
            progress = path.with_suffix(".progress")
            train(run, settings.train, self.examples, self.validation, prior_of, progress, settings.data.loaders)
        refuse_edited_code()
        if process().is_main_process:
            documents = sorted({f"{example.dataset}/{example.document_id}" for example in self.examples})
            notes = {"models": self.models, "questions": len(self.examples), "documents": documents}
            for moment in sorted(run.moments, key="best".__eq__):  # the run's own file comes last
                run.parts(trainable=True).load_state_dict(run.moments[moment])
                variant = COPY if copies else recipe.variant
                save_run(run, moment_path(path, moment), settings.reader, variant=variant, **notes)
            for ending in (".progress", ".losses"):
                path.with_suffix(ending).unlink(missing_ok=True)
        wait_for_everyone()
