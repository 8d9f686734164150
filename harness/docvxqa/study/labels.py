"""Says what ran, in the words that stand above every table."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from docvxqa.core.data_sets import data_set
from docvxqa.core.errors import counted
from docvxqa.core.recipe import stored_variant
from docvxqa.models.finding import locate, prior_kind
from docvxqa.store.notes import read_notes
from docvxqa.study.plan import Plan
from docvxqa.study.stages import Stage
from vxqa.example import Example

PAPER_MODELS = ("google/pix2struct-docvqa-base", "vidore/colpali-v1.2")
STAND_INS = {
    "main-reader": "a small stand-in Pix2Struct trained here on generated receipts",
    "main-colpali": "a small stand-in ColPali trained here",
    "mini-reader-2": "a small stand-in Pix2Struct trained here",
    "mini-colpali-2": "a small stand-in ColPali trained here",
    "words-adapter": "a stand-in that reads words and not pixels, flan-t5-small with an adapter tuned here",
    "receipts-adapter": "a stand-in that reads words and not pixels, flan-t5-small with a strict adapter tuned here",
    "mini-reader": "the first small stand-in Pix2Struct, which fails its control",
    "mini-colpali": "the first small stand-in ColPali, which fails its control",
}
PRIOR_KINDS = {"colpali": "ColPali", "colsmol": "ColSmol", "ocr": "OCR words, not ColPali, matched by"}


def reader_label(plan: Plan) -> str:
    reader = plan.settings.reader
    if ":" in reader.kind:
        return f"{reader.traits.label} {reader.kind}"
    return STAND_INS.get(reader.model) or f"{reader.traits.label} {locate(reader.model).revision.split('@')[0]}"


def prior_label(plan: Plan) -> str:
    model = locate(plan.settings.prior.model)
    return (
        STAND_INS.get(plan.settings.prior.model) or f"{PRIOR_KINDS[prior_kind(model)]} {model.revision.split('@')[0]}"
    )


def departures(plan: Plan) -> list[str]:
    untuned = "pfl" in plan.settings.data.sets and not plan.settings.reader.weights
    note = "Unlike the paper's, the base model has no weights fine-tuned on PFL-DocVQA."
    return [*plan.data.notes, note] if untuned else plan.data.notes


def variant_of(plan: Plan, stage: Stage | None = None) -> str:
    """The mask's own name, if it is not the paper's method. An audit that trains its arms starts from the paper's."""
    settings = plan.settings
    if settings.run:
        notes = read_notes(Path(settings.run))
        return stored_variant(notes, notes["recipe"])
    return "" if stage and stage.audits and settings.discrepancies.train != "none" else settings.recipe.variant


def is_paper_setup(plan: Plan) -> bool:
    """The paper's models by their hub names, on all of its data, with one of the three recipes unchanged."""
    settings = plan.settings
    whole = settings.data.questions is None and all(
        s.test is None and s.train is None for s in settings.data.sets.values()
    )
    models = tuple(name.partition("@")[0] for name in (settings.reader.model, settings.prior.model)) == PAPER_MODELS
    return (
        settings.profile.startswith("paper-") and models and whole and not (departures(plan) or settings.recipe.changes)
    )


def describe_setup(plan: Plan, examples: Sequence[Example] | None = None, stage: Stage | None = None) -> str:
    settings = plan.settings
    counts = Counter(example.dataset for example in (plan.data.test if examples is None else examples))
    about = {name: ", ".join(filter(None, [data_set(name).pages, f"n = {n}"])) for name, n in counts.items()}
    sets = ", ".join(f"{name} ({text})" for name, text in about.items())
    runs = "the authors' checkpoint" if settings.checkpoint else counted(len(settings.train.seeds), "training seed")
    runs = f"the given run {Path(settings.run).name}" if settings.run else runs
    changes = [f"{key}={value}" for key, value in settings.recipe.changes.items()]
    recipe = settings.recipe.name + (f" with {', '.join(changes)}" if changes else "")
    training = stage.training if stage and stage.training else f"{recipe}, {runs}"
    standing = (
        "These are the paper's models and data."
        if is_paper_setup(plan)
        else "This is not the paper's set-up, and these numbers are no reproduction of the paper's."
    )
    facts = f"Model: {reader_label(plan)}. Prior: {prior_label(plan)}. Data: {sets or 'none'}. Recipe: {training}."
    if variant := variant_of(plan, stage):
        standing += f" The mask is the variant {variant}, and not the paper's method."
    if settings.data.official_split and plan.data.validation:
        standing += f" Unlike the authors, we hold {len(plan.data.validation):,} training questions out for validation."
    return " ".join([f"Profile {settings.profile}.", facts, standing, *departures(plan)])
