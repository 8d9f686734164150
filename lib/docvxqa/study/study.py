"""What a notebook holds: its settings, questions and models, and a place for its results."""

import itertools
import os
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from docvxqa.analysis.claims import STRESS_SET
from docvxqa.core.errors import StudyError
from docvxqa.core.example import Example
from docvxqa.core.folders import find_root
from docvxqa.core.reader import Reader
from docvxqa.core.recipe import Recipe
from docvxqa.core.settings import BASELINES, RIVALS, SLOW_RIVALS, Settings
from docvxqa.data import ocr
from docvxqa.data.catalogue import Data
from docvxqa.experiment.evaluation import UNMASKED, Measure, Selection
from docvxqa.experiment.evaluator import Arm, Evaluator
from docvxqa.experiment.explainers import Explainer, baseline, can_give, docvxqa, whole_page
from docvxqa.experiment.own_explainers import from_function, own_explainer
from docvxqa.experiment.priors import prior_lookup, prior_name
from docvxqa.experiment.rivals import rival_functions
from docvxqa.experiment.runs import Run
from docvxqa.method.losses import PriorMaps
from docvxqa.models.finding import is_small
from docvxqa.models.loading import load_reader
from docvxqa.recipes.selecting import rules_of, wired
from docvxqa.show.pictures import gallery, one_per_set
from docvxqa.show.style import png
from docvxqa.store.edits import note_code, refuse_edited_code
from docvxqa.store.files import fingerprint
from docvxqa.store.profiles import load_settings
from docvxqa.store.rows import read_csv, read_rows
from docvxqa.store.sources import imports_of, source_hash
from docvxqa.store.workers import side_by_side, worker_count
from docvxqa.study.labels import describe_setup
from docvxqa.study.plan import RUNNING_CODE, RUNNING_STAGE, Plan
from docvxqa.study.receipt import Receipt
from docvxqa.study.shelves import PriorShelf, RunShelf
from docvxqa.study.stages import STAGES
from docvxqa.study.writing import StageFolder
from IPython.display import Image, Markdown

SAMPLE = 20  # the first questions of each set, whose masks are stored in the rows
MOST_SHOWN = 40
RIVAL_CODE = imports_of("docvxqa.experiment.rivals", from_function.__module__)
Result = TypeVar("Result")


def first_of_each_set(examples: Sequence[Example], count: int | None) -> list[Example]:
    places = defaultdict[str, Iterator[int]](itertools.count)
    return [example for example in examples if count is None or next(places[example.dataset]) < count]


@dataclass
class Study(StageFolder):
    # The hash of the notebook's measuring cells. Run by hand it has none: its code may be in no file, so it neither
    # trusts stored rows nor leaves any.
    code: str | None = None
    overrides: Sequence[str] = ()

    @property
    def settings(self) -> Settings:
        return self.plan.settings

    @cached_property
    def data(self) -> Data:
        """Less the training questions whose pages the `priors` stage could not read."""
        path = self.plan.folder / "priors" / "unreadable.csv"
        return self.plan.data.without(set(pd.read_csv(path).question) if path.exists() else ())

    @property
    def setup(self) -> Markdown:
        return self.setup_for(self.data.test)

    def setup_for(self, examples: Sequence[Example]) -> Markdown:
        return Markdown(describe_setup(self.plan, examples, STAGES[self.stage].training))

    @property
    def paper(self) -> pd.DataFrame:
        return self.footing.paper

    @property
    def headline(self) -> Selection:
        return Selection(threshold=self.settings.evaluate.threshold, k=self.settings.evaluate.k)

    @cached_property
    def deciding_areas(self) -> list[float]:
        """Where scores have room to differ, as the `controls` stage found on validation pages."""
        room = read_csv(self.plan.folder / "controls" / "room.csv")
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
        kept = Selection(area=area or self.settings.evaluate.middle_area)
        arms = {"whole page": (whole_page("unmasked-base"), UNMASKED, self.base())}
        arms |= {name: (each, kept, self.base()) for name, each in {"docvxqa": docvxqa(run), **self.rivals()}.items()}
        figure = gallery(examples, arms, rules_of(self.settings.recipe))
        return Image(png(figure))

    def side_by_side(self, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
        """Each job's result. With a light reader, the jobs share out the cores. No two should train one run."""

        def reporting(job: Callable[[], Result]) -> tuple[Result, Receipt]:
            before = self.receipt.counts.copy()
            result = job()
            report = replace(self.receipt, counts=self.receipt.counts - before)
            self.receipt.counts.subtract(report.counts)  # added below, whichever process did the work
            return result, report

        workers = worker_count() if is_small(self.settings.reader) or self.settings.reader.traits.is_light else 1
        _ = self.runs.key, self.priors.maps, self.evaluator  # once, and not in every worker
        reports = side_by_side([partial(reporting, job) for job in jobs], self.stage, workers)
        for _, report in reports:
            self.receipt.add(report)
        return [result for result, _ in reports]

    @cached_property
    def untrained(self) -> Reader:
        return load_reader(self.settings.reader, self.plan.folder / "cache")

    @cached_property
    def second_judge(self) -> Reader:
        """Another model of the reader's kind."""
        settings = self.settings.reader.model_copy(update={"model": self.settings.fidelity.second_judge})
        return load_reader(settings, self.plan.folder / "cache")

    def base(self, recipe: Recipe | None = None) -> Reader:
        """The reader as it was before mask training."""
        return wired(self.untrained, recipe or self.settings.recipe)

    @cached_property
    def priors(self) -> PriorShelf:
        return PriorShelf(self)

    def make_priors(self) -> None:
        self.data = self.plan.data.without(self.priors.make())

    @property
    def prior_of(self) -> Callable[[Example], PriorMaps]:
        return prior_lookup(self.priors.maps)

    def first_of_each_set(self, count: int | None, split: str = "test") -> list[Example]:
        return first_of_each_set(getattr(self.data, split), count)

    @cached_property
    def held_out(self) -> list[Example]:
        """The validation questions on which areas and cuts are chosen, and convergence is tested."""
        return [example for example in self.first_of_each_set(100, "validation") if example.dataset != STRESS_SET]

    @cached_property
    def sample(self) -> list[Example]:
        return self.first_of_each_set(SAMPLE)

    def with_true_evidence(self, count: int) -> list[Example]:
        """Test questions that have labelled boxes, perhaps more than the tables use, with their priors made."""
        examples = self.plan.labelled_questions(count)
        self.priors.add(examples)
        return examples

    @property
    def training_seeds(self) -> list[int]:
        return self.settings.seeds

    @cached_property
    def runs(self) -> RunShelf:
        return RunShelf(self, self.priors, self.data)

    def run(self, name: str, recipe: Recipe, seed: int, halfway: bool = False) -> Run:
        """The model for this recipe and seed: loaded if any stage has trained it, else trained now."""
        return self.runs.run(name, recipe, seed, halfway)

    def baselines(self, recipe: Recipe | None = None) -> dict[str, Explainer]:
        """Those of the paper's that this reader can give."""
        base = self.base(recipe)
        names = [name for name in BASELINES if can_give(base, name)]
        return {name: replace(baseline(name, base, self.prior_of), source="base") for name in names}

    def rivals(self) -> dict[str, Explainer]:
        """The baselines, then today's rivals and the user's own explainers."""
        base = self.base()
        choose = self.settings.evaluate
        found = self.baselines()
        functions = rival_functions(self.settings.prior)
        for name in (name for name in RIVALS if name in choose.rivals):
            count = choose.slow_questions if name in SLOW_RIVALS else None
            explainer = from_function(functions[name], name, base)
            found[name] = replace(explainer, source=source_hash(RIVAL_CODE), questions=count)
        return found | self.own_explainers()

    def own_explainers(self) -> dict[str, Explainer]:
        found = {}
        for name, setting in self.settings.evaluate.functions.items():
            code = [setting, self.plan.own_code(setting), source_hash(imports_of(own_explainer.__module__))]
            found[name] = replace(own_explainer(setting, self.base()), source=fingerprint(code))
        return found

    @cached_property
    def evaluator(self) -> Evaluator:
        settings = self.settings
        models = [self.runs.reader_name, prior_name(settings.prior)]
        code = [self.code, source_hash(imports_of(Evaluator.__module__))]
        name = fingerprint(models, code, settings.evaluate.batch_size, settings.recipe.model_dump())
        folder = self.plan.folder / "cache" / "rows" if self.code else None
        return Evaluator(name, folder, settings.evaluate, settings.data.loaders, self.receipt.counts)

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
        **tags: Any,
    ) -> pd.DataFrame:
        """Rows for the selections that the `base`, the `trained` and the `second` model judge. Tags tell arms apart."""
        recipe = run.recipe if run else recipe or self.settings.recipe
        reader = run.reader if run else self.base(recipe)
        judges = {"base": self.base(recipe) if base else None, "trained": reader, "none": None}
        judges["second"] = wired(self.second_judge, recipe) if second else None
        asked = {"base": base, "trained": trained, "none": unjudged, "second": second}
        cases = [(judge, selection) for judge, selections in asked.items() for selection in selections]
        about = [run and run.name, tags, measure and [getattr(measure, "__qualname__", ""), self.runs.key]]
        about += [self.plan.models["judge"]] if second else []
        if explainer.source is None and self.code:
            about += [self.runs.key, self.plan.settings_of(STAGES[self.stage]), self.plan.models]
        label = " ".join([explainer.method, *map(str, tags.values())])
        arm = Arm(explainer, recipe, reader, judges, measure, about, label)
        examples = first_of_each_set(self.data.test if examples is None else examples, explainer.questions)
        rows = self.evaluator.rows(arm, cases, examples)
        in_sample = (rows.dataset + "/" + rows.question_id).isin([example.key for example in self.sample])
        setting = "".join(f"{key}={value} " for key, value in tags.items()) + rows.setting
        return rows.assign(kept=rows.kept.where(in_sample, ""), setting=setting, **tags)

    @property
    def sources(self) -> list[str]:
        """The stages that this one reads."""
        return self.plan.sources(STAGES[self.stage])

    def needs(self, *stages: str) -> StudyError:
        variables = {"PROFILE": self.settings.profile, "OUT": str(self.plan.out), "SET": shlex.join(self.overrides)}
        given = [f"{name}={shlex.quote(value.replace('$', '$$'))}" for name, value in variables.items() if value]
        command = " ".join(["make", *stages, *given])
        return StudyError(f"This notebook reads results that are missing or stale. In {self.plan.root}, run: {command}")

    def read_rows(self, stage: str) -> pd.DataFrame:
        if not (path := self.plan.folder / stage / "rows.parquet").exists():
            raise self.needs(stage)
        return read_rows(path)


def open_study(stage: str, profile: str, overrides: Sequence[str], out: str) -> Study:
    """Relative paths count from the study's folder, wherever the notebook was started."""
    root = find_root()
    os.chdir(root)
    note_code()
    plan = Plan(load_settings(profile, overrides), root, Path(out))
    plan.watch_own_code()
    ocr.folders[:] = [plan.folder.absolute() / "cache" / "words"]
    refuse_edited_code()
    if running := os.environ.get(RUNNING_STAGE):
        return Study(plan, running, os.environ[RUNNING_CODE], overrides)
    study = Study(plan, stage, overrides=overrides)
    if stale := [name for name in study.sources if not plan.is_current(STAGES[name])]:
        raise study.needs(*stale)
    return study
