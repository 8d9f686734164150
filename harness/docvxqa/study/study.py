"""What a notebook holds. It measures explainers, with its stage's models and into its stage's folder."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from docvxqa.core import variant
from docvxqa.core.columns import COLUMNS, OTHERS, SELECTION
from docvxqa.core.data_sets import FIELDS
from docvxqa.core.errors import StudyError
from docvxqa.core.folders import find_root
from docvxqa.core.markup import Sentence
from docvxqa.core.recipe import Recipe
from docvxqa.core.settings import Settings
from docvxqa.data import ocr
from docvxqa.experiment.explainers import docvxqa, whole_page
from docvxqa.experiment.judging import Judging
from docvxqa.experiment.prefetching import prefetched
from docvxqa.experiment.runs import Run
from docvxqa.models.finding import is_small
from docvxqa.recipes import rules_of, wired
from docvxqa.show.pictures import gallery, one_per_set
from docvxqa.show.style import png
from docvxqa.store.code import refuse_edited_code
from docvxqa.store.processes import chunks, gathered, my_share, progress
from docvxqa.store.profiles import load_settings
from docvxqa.store.user_code import cache_key
from docvxqa.store.workers import run_in_parallel, worker_count
from docvxqa.study.explainers import baselines, todays_rivals, user_explainer
from docvxqa.study.labels import describe_setup
from docvxqa.study.manifest import machine
from docvxqa.study.models import StageModels, first_of_each_set
from docvxqa.study.plan import LAUNCH, Plan
from docvxqa.study.stages import STAGES
from docvxqa.study.work_log import WorkLog
from IPython.display import Image
from vxqa.evaluate import UNMASKED, Explainer, Measure, Selection, evaluate_batch
from vxqa.example import Example
from vxqa.reader import Reader

MOST_SHOWN = 40
Result = TypeVar("Result")


@dataclass
class Study(StageModels):
    is_launched: bool = False  # by `make`, and not by hand
    overrides: Sequence[str] = ()

    @property
    def folder(self) -> Path:
        return self.plan.unfinished(self.stage) if self.is_launched else self.plan.folder / self.stage

    @property
    def setup(self) -> Sentence:
        return self.setup_for(self.data.test)

    def setup_for(self, examples: Sequence[Example]) -> Sentence:
        """What ran, in a sentence for each table and chart. The manifest keeps the first."""
        text = describe_setup(self.plan, examples, STAGES[self.stage])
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

    def show_masks(
        self, arms: Mapping[str, tuple[Explainer, Selection, Reader]], recipe: Recipe | None = None
    ) -> Image:
        """Each arm's mask on the first test pages, with what its judge answers from it."""
        return self.show("pages", gallery(one_per_set(self.data.test), arms, rules_of(recipe or self.settings.recipe)))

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
        _ = self.trainer.shared_name, self.judging, self.untrained  # once, and not in every worker
        reports = run_in_parallel([partial(reporting, job) for job in jobs], self.stage, workers)
        for _, report in reports:
            self.log.add(report)
        return [result for result, _ in reports]

    def baselines(self, recipe: Recipe | None = None) -> dict[str, Explainer]:
        recipe = recipe or self.settings.recipe
        return baselines(self.base(recipe), self.priors(recipe).lookup(all_tokens=recipe.all_query_tokens))

    def rivals(self, with_users: bool = True) -> dict[str, Explainer]:
        """The baselines, then today's rivals and the user's own explainers."""
        ours = self.baselines() | todays_rivals(self.base(), self.settings, self.judging)
        return ours | self.user_explainers() if with_users else ours

    def user_explainers(self) -> dict[str, Explainer]:
        functions = self.settings.evaluate.functions
        return {name: user_explainer(setting, self.base(), self.judging) for name, setting in functions.items()}

    @cached_property
    def judging(self) -> Judging:
        kind, models = self.settings.reader.kind, [self.plan.models.get(role) for role in ("reader", "judge")]
        return Judging(self.plan.cache / "answers", models, cache_key(kind) if ":" in kind else None, self.log.counts)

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
        if taken := tags.keys() & {*COLUMNS, *SELECTION, *OTHERS}:
            raise StudyError(
                f"`{min(taken)}` is a column of the rows, and cannot be a tag. A judge is chosen by `base` or "
                "`trained`, and what is kept by a `Selection`."
            )
        recipe = run.recipe if run else recipe or self.settings.recipe
        reader = run.reader if run else self.base(recipe)
        trials: dict[str, Any] = {
            "base": base and (self.base(recipe), base),
            "trained": trained and (reader, trained),
            "none": unjudged and (None, unjudged),
            "second": second and (wired(self.second_judge, recipe), second),
            "pixels": pixels and (self.pixel_judge, pixels),
        }
        trials = {name: (trial[0], list(dict.fromkeys(trial[1]))) for name, trial in trials.items() if trial}
        examples = first_of_each_set(self.data.test if examples is None else examples, explainer.questions)
        if recipe.batch_background:  # a page's batch mates count, so they are those of the released code
            examples = self.data.in_file_order(examples)
        rows = self.measured(explainer, trials, examples, recipe, reader, measure)
        in_sample = (rows.dataset + "/" + rows.question_id).isin([example.key for example in self.sample])
        rule = "attention" if recipe.box_ranking else "peak"
        return rows.assign(
            kept=rows.kept.where(in_sample, ""),
            setting="".join(f"{key}={value} " for key, value in tags.items()) + rows.setting,
            box_rule=np.where(rows.k.isna(), "", np.where(rows.area.isna(), rule, "peak")),
            **{
                name: rows.dataset.map({d: self.settings.data.field(d, name) for d in set(rows.dataset)})
                for name in FIELDS
            },
            **tags,
        )

    def measured(
        self,
        explainer: Explainer,
        trials: Mapping[str, Any],
        examples: Sequence[Example],
        recipe: Recipe,
        reader: Reader,
        measure: Measure | None,
    ) -> pd.DataFrame:
        """Processes share the batches. Answers are stored as they come, so a stopped stage goes on where it was."""
        choose = self.settings.evaluate
        batches = chunks(examples, choose.batch_size)
        turns = range(len(batches))
        mine = my_share(turns)
        ahead = prefetched(reader, mine, lambda turn: [batches[turn]], self.settings.data.loaders)
        options = (rules_of(recipe), choose.masks_per_pass, measure, self.judging.answers, reader)
        found = [
            evaluate_batch(b, explainer, trials, *options)
            for (b,) in progress(ahead, explainer.method, total=len(mine))
        ]
        by_turn = dict(gathered(list(zip(mine, found, strict=True))))
        return pd.DataFrame([row for turn in turns for row in by_turn[turn]])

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
        refuse_edited_code()
        self.log.facts |= machine()
        super().finish()


def open_study(stage: str, profile: str, overrides: Sequence[str], out: str) -> Study:
    """Relative paths count from the study's folder, wherever the notebook was started."""
    root = find_root()
    os.chdir(root)
    launch = json.loads(os.environ.get(LAUNCH, "{}"))
    # The launcher's reading of the profile counts, since the file may be edited while earlier stages run.
    is_as_launched = launch.get("asked") == [profile, list(overrides)]
    settings = Settings(**launch["settings"]) if is_as_launched else load_settings(profile, overrides)
    plan = Plan(settings, root, Path(out))
    ocr.folders[:] = [plan.cache.absolute() / "words"]
    study = Study(plan, launch.get("stage", stage), bool(launch), overrides)
    variant.current = study.variant
    stale = [] if launch else [name for name in study.sources if not plan.is_current(STAGES[name])]
    if stale:
        raise study.needs(*stale)
    return study
