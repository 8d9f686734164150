"""Whatever would stop a run hours in stops it now."""

from collections.abc import Sequence
from pathlib import Path

from docvxqa.analysis.paper import read_paper_values
from docvxqa.core.errors import StudyError, some_of
from docvxqa.models.finding import check_adapter, locate, prior_kind
from docvxqa.store.notes import read_notes
from docvxqa.store.profiles import inherited_run
from docvxqa.store.rows import read_rows
from docvxqa.store.user_code import user_object
from docvxqa.study.devices import device_notes
from docvxqa.study.plan import Plan


def check_models(plan: Plan) -> None:
    settings = plan.settings
    for name, path in {"checkpoint": settings.checkpoint, "reader.weights": settings.reader.weights}.items():
        if path and not Path(path).is_file():
            raise StudyError(f"The checkpoint {path} does not exist. Set {name} to a PyTorch state dict's file.")
    reader, kinds = settings.reader, settings.reader.traits.model_types
    if kinds and locate(reader.model).config.get("model_type") not in kinds:
        raise StudyError(f"Model {reader.model} is no {reader.kind}. Set reader.kind or reader.model.")
    prior_kind(locate(settings.prior.model))
    plan.models  # noqa: B018 (finds the font)
    if settings.checkpoint or settings.recipe.variant:
        try_out(plan)


def try_out(plan: Plan) -> None:
    """A user's head and penalty, and the authors' checkpoint."""
    from docvxqa.experiment.runs import load_authors_run, new_run  # imports torch
    from docvxqa.recipes import objective_of

    settings = plan.settings
    if settings.checkpoint:
        load_authors_run(Path(settings.checkpoint), settings.reader, settings.recipe, settings.train.head_width)
    new_run(settings.reader, settings.recipe, settings.train.head_width, seed=0)
    if settings.trains:
        objective_of(settings.recipe)


def preflight(plan: Plan) -> list[str]:
    """Returns what the user should know before the run starts."""
    settings = plan.settings
    read_paper_values(plan.root)
    if settings.reader.traits.reads_words:
        check_adapter(settings.reader.model)
    notes = [*device_notes(settings), *plan.data.notes]
    for name in (*settings.user_code, *settings.evaluate.explainers):
        user_object(name)
    check_models(plan)
    if settings.run and not settings.data.official_split:
        trained_on = set(read_notes(Path(settings.run)).get("documents", ()))
        if leaked := trained_on & {f"{example.dataset}/{example.document_id}" for example in plan.data.test}:
            raise StudyError(f"The run was trained on {some_of(leaked)}, which would be tested on. Test on others.")
    return notes


def refuse_unpublished(plan: Plan, overrides: Sequence[str]) -> None:
    """`make evaluate` pairs with published rows, and there are none for other questions."""
    path = plan.root / f"params/references/{plan.settings.profile}.parquet"
    published = set(read_rows(path).dataset) if path.exists() else set()
    if others := set(plan.settings.data.sets) - published:
        shipped = ["run=shipped"] if plan.settings.trains and inherited_run(plan.settings.profile) else []
        raise StudyError(
            f"No rows are published for {some_of(others)} under {plan.settings.profile}. This measures the published "
            f"methods there, beside yours: {plan.make_command(['table1'], [*overrides, *shipped])}"
        )
