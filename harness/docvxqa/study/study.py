"""What a notebook holds. It measures explainers, with its stage's models and into its stage's folder."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from docvxqa.core.errors import StudyError
from docvxqa.core.folders import find_root
from docvxqa.core.markup import Sentence
from docvxqa.core.recipe import Recipe
from docvxqa.data import ocr
from docvxqa.experiment.evaluator import Arm, Evaluator
from docvxqa.experiment.explainers import docvxqa, whole_page
from docvxqa.experiment.priors import prior_lookup, prior_name
from docvxqa.experiment.runs import Run
from docvxqa.models.finding import is_small
from docvxqa.recipes import rules_of, wired
from docvxqa.show.pictures import gallery, one_per_set
from docvxqa.show.style import png
from docvxqa.store.code import as_loaded, package_hash, refuse_edited_code
from docvxqa.store.contents import kept_in
from docvxqa.store.files import fingerprint
from docvxqa.store.profiles import load_settings
from docvxqa.store.workers import run_in_parallel, worker_count
from docvxqa.study.explainers import baselines, todays_rivals, user_explainers
from docvxqa.study.labels import describe_setup
from docvxqa.study.manifest import machine
from docvxqa.study.models import StageModels, first_of_each_set
from docvxqa.study.plan import RUNNING_CODE, RUNNING_STAGE, Plan
from docvxqa.study.stages import STAGES
from docvxqa.study.work_log import WorkLog
from IPython.display import Image
from vxqa.evaluate import UNMASKED, Explainer, Measure, Selection
from vxqa.example import Example
from vxqa.reader import Reader

MOST_SHOWN = 40
Result = TypeVar("Result")


@dataclass
class Study(StageModels):
    # The hash of the stage's measuring cells. Run by hand it has none: its code may be in no file, so it neither
    # trusts stored rows nor leaves any.
    code: str | None = None
    overrides: Sequence[str] = ()

    @property
    def folder(self) -> Path:
        return self.plan.unfinished(self.stage) if self.code else self.plan.folder / self.stage

    @property
    def setup(self) -> Sentence:
        return self.setup_for(self.data.test)

    def setup_for(self, examples: Sequence[Example]) -> Sentence:
        """What ran, in a sentence for each table and chart. The manifest keeps the first."""
        text = describe_setup(self.plan, examples, STAGES[self.stage].training)
        self.log.facts.setdefault("setup", text)
        return Sentence(text)

    @property
    def headline(self) -> Selection:
        return Selection(threshold=self.settings.evaluate.threshold, k=self.settings.evaluate.k)

    @cached_property
    def deciding_areas(self) -> list[float]:
        """Where scores have room to differ, as the `controls` stage found on validation pages."""
        room = self.read_table("controls", "room")
        return room.area[room.deciding].tolist()

    def show_masks(self, arms: Mapping[str, tuple[Explainer, Selection, Reader]]) -> Image:
        """Each arm's mask on the first test pages, with what its judge answers from it."""
        return self.show("pages", gallery(one_per_set(self.data.test), arms, rules_of(self.settings.recipe)))

    def gallery(self, question_ids: Iterable[str] | str, area: float | None = None) -> Image:
        """These test questions, each with its whole page and with every method's mask and answer at one area."""
        examples = [
            self.data.question(name) for name in ([question_ids] if isinstance(question_ids, str) else question_ids)
        ]
        if not 0 < len(examples) <= MOST_SHOWN:
            raise StudyError(f"A gallery shows 1 to {MOST_SHOWN} questions, and was given {len(examples)}.")
        run = self.run("S+M+TI", self.settings.recipe, self.training_seeds[0])
        kept = Selection(area=self.settings.evaluate.middle_area if area is None else area)
        arms = {"whole page": (whole_page("unmasked-base"), UNMASKED, self.base())}
        arms |= {name: (each, kept, self.base()) for name, each in {"docvxqa": docvxqa(run), **self.rivals()}.items()}
        figure = gallery(examples, arms, rules_of(self.settings.recipe))
        return Image(png(figure))

    def run_in_parallel(self, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
        """Each job's result. With a light reader, the jobs share out the cores."""

        def reporting(job: Callable[[], Result]) -> tuple[Result, WorkLog]:
            before = self.log.counts.copy()
            result = job()
            report = replace(self.log, counts=self.log.counts - before)
            self.log.counts.subtract(report.counts)  # added below, whichever process did the work
            return result, report

        workers = worker_count() if is_small(self.settings.reader) or self.settings.reader.traits.is_light else 1
        _ = self.runs.key, self.priors.maps, self.evaluator  # once, and not in every worker
        reports = run_in_parallel([partial(reporting, job) for job in jobs], self.stage, workers)
        for _, report in reports:
            self.log.add(report)
        return [result for result, _ in reports]

    def baselines(self, recipe: Recipe | None = None) -> dict[str, Explainer]:
        recipe = recipe or self.settings.recipe
        return baselines(self.base(recipe), prior_lookup(self.priors.maps, all_tokens=recipe.all_query_tokens))

    def rivals(self) -> dict[str, Explainer]:
        """The baselines, then today's rivals and the user's own explainers."""
        return self.baselines() | todays_rivals(self.base(), self.settings) | self.user_explainers()

    def user_explainers(self) -> dict[str, Explainer]:
        return user_explainers(self.base(), self.settings)

    def refuse_edited_code(self) -> None:
        refuse_edited_code()
        refuse_edited_code(self.plan.root / "notebooks")

    @cached_property
    def evaluator(self) -> Evaluator:
        settings = self.settings
        models = [self.runs.reader_name, prior_name(settings.prior)]
        code = [self.code, package_hash(), as_loaded(self.plan.root / "notebooks")]
        name = fingerprint(models, code, settings.evaluate.batch_size, settings.recipe.model_dump())
        folder = self.plan.folder / "cache" / "rows" if self.code else None
        return Evaluator(
            name, folder, settings.evaluate, settings.data.loaders, self.refuse_edited_code, self.log.counts
        )

    def evaluate(
        self,
        explainer: Explainer,
        base: Sequence[Selection] = (),
        trained: Sequence[Selection] = (),
        unjudged: Sequence[Selection] = (),
        run: Run | None = None,
        examples: Sequence[Example] | None = None,
        measure: Measure | None = None,
        second: Sequence[Selection] = (),
        recipe: Recipe | None = None,
        pixels: Sequence[Selection] = (),
        **tags: Any,
    ) -> pd.DataFrame:
        """Rows for the selections that each judge is given: `base`, `trained`, `second` or `pixels`. Tags name arms."""
        if trained and run is None:
            raise StudyError("`trained` selections need a trained model to judge them. Give it as `run`.")
        recipe = run.recipe if run else recipe or self.settings.recipe
        reader = run.reader if run else self.base(recipe)
        judges: dict[str, Any] = {"base": self.base(recipe) if base else None, "trained": reader, "none": None}
        judges["second"] = wired(self.second_judge, recipe) if second else None
        judges["pixels"] = self.pixel_judge if pixels else None
        asked = {"base": base, "trained": trained, "none": unjudged, "second": second, "pixels": pixels}
        cases = [(judge, selection) for judge, selections in asked.items() for selection in selections]
        about = [run and run.name, tags, measure and [getattr(measure, "__qualname__", ""), self.runs.key]]
        about += [self.plan.models["judge"]] if second else []
        about += [self.plan.pixel_judge] if pixels else []
        label = " ".join([explainer.method, *map(str, tags.values())])
        arm = Arm(explainer, recipe, reader, judges, measure, about, label)
        examples = first_of_each_set(self.data.test if examples is None else examples, explainer.questions)
        if recipe.batch_background:  # a page's batch mates count, so they are those of the released code
            examples = self.data.in_file_order(examples)
        rows = self.evaluator.rows(arm, cases, examples)
        in_sample = (rows.dataset + "/" + rows.question_id).isin([example.key for example in self.sample])
        setting = "".join(f"{key}={value} " for key, value in tags.items()) + rows.setting
        return rows.assign(kept=rows.kept.where(in_sample, ""), setting=setting, **tags)

    @property
    def sources(self) -> list[str]:
        """The stages that this one reads."""
        return self.plan.sources(STAGES[self.stage])

    def needs(self, *stages: str) -> StudyError:
        command = self.plan.make_command(stages, self.overrides)
        return StudyError(f"This notebook reads results that are missing or stale. In {self.plan.root}, run: {command}")

    def missing(self, stage: str, name: str) -> StudyError:
        return self.needs(stage)

    def finish(self) -> None:
        self.refuse_edited_code()
        self.log.facts |= machine()
        super().finish()


def open_study(stage: str, profile: str, overrides: Sequence[str], out: str) -> Study:
    """Relative paths count from the study's folder, wherever the notebook was started."""
    root = find_root()
    os.chdir(root)
    plan = Plan(load_settings(profile, overrides), root, Path(out))
    ocr.folders[:] = [plan.folder.absolute() / "cache" / "words"]
    running = os.environ.get(RUNNING_STAGE)
    study = Study(plan, running or stage, os.environ[RUNNING_CODE] if running else None, overrides)
    with kept_in(plan.page_hashes):
        study.refuse_edited_code()
    if not running and (stale := [name for name in study.sources if not plan.is_current(STAGES[name])]):
        raise study.needs(*stale)
    return study
