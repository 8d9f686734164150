"""Every setting, with its default. docs/settings.md explains them."""

from typing import Annotated, Any, Literal, get_args

from docvxqa.core.data_sets import Metric, PapersSet, data_set
from docvxqa.core.kinds import KINDS, OWN, Kind
from docvxqa.core.recipe import PIX2STRUCT_ONLY, CodeName, Recipe, Section, code_name
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

Baseline = Literal["raw-attention", "rollout", "grad-cam", "prior"]
BASELINES: tuple[Baseline, ...] = get_args(Baseline)  # the paper's four
Rival = Literal["attention-row", "answer-lookup", "relative-attention", "occlusion", "prior-said", "context-cite"]
RIVALS: tuple[Rival, ...] = get_args(Rival)  # today's, which experiment/rivals.py has
SLOW_RIVALS = ("occlusion", "context-cite")  # each takes many passes for one map
Share = Annotated[float, Field(gt=0, lt=1)]
Ascending = AfterValidator(lambda values: sorted(set(values)))
Shares = Annotated[list[Share], Field(min_length=1), Ascending]
Counts = Annotated[list[PositiveInt], Field(min_length=1), Ascending]
Seeds = Annotated[list[Annotated[int, Field(ge=0, lt=2**32)]], Field(min_length=1), Ascending]
Weights = Annotated[list[NonNegativeFloat], Field(min_length=1), Ascending]


def reader_kind(name: str) -> str:
    if name not in KINDS and ":" not in name:
        raise ValueError(f"it should be {', '.join(map(repr, KINDS))}, or your own as module:name")
    return code_name(name) if ":" in name else name


def distinct_methods(explainers: list[str]) -> list[str]:
    ours = ["random", "evidence", *BASELINES, *RIVALS, "baselines", "rivals"]  # two name a verdict
    names = [*(name.split(":")[1] for name in explainers), *ours]
    if taken := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"another method, or a group of them, is named {taken[0]}; rename your function")
    return explainers


def where_it_is_faster(bf16: Any) -> Any:
    """Settled here, so that manifests and runs record the precision that was used."""
    if bf16 != "auto":
        return bf16
    import torch  # slow to import

    return torch.cuda.is_bf16_supported(False) if torch.cuda.is_available() else torch.cpu._is_avx512_bf16_supported()


def without_nulls(sets: Any) -> Any:
    """`data.sets.faded=null` leaves a set out."""
    return {name: sizes for name, sizes in sets.items() if sizes is not None} if isinstance(sets, dict) else sets


class ReaderSettings(Section):
    kind: Annotated[str, AfterValidator(reader_kind)] = "pix2struct"
    model: str = "mini-reader-2"
    max_patches: Annotated[int, Field(ge=16, le=4096)] = 112
    max_answer_tokens: PositiveInt = 8
    font: str | None = None
    weights: str | None = None
    bf16: Annotated[bool, BeforeValidator(where_it_is_faster)] = False
    gradient_checkpointing: bool = False

    @property
    def traits(self) -> Kind:
        return KINDS.get(self.kind, OWN)

    @property
    def fixed_switches(self) -> tuple[str, ...]:
        """The recipe's switches that have nothing to act on in this kind of reader."""
        frozen = () if self.traits.trains else ("decoder_frozen", "encoder_frozen")
        return () if self.traits.is_papers else (*PIX2STRUCT_ONLY, *frozen)


class PriorSettings(Section):
    model: str = "mini-colpali-2"
    pages_per_file: PositiveInt = 100
    cells: Annotated[int, Field(ge=2, le=256)] = 16
    query_prefix: str | None = None
    exact_amounts: bool = False


class SetSettings(Section):
    train: NonNegativeInt | None = None
    validation: NonNegativeInt | None = None
    test: NonNegativeInt | None = None
    scored_by: Metric | None = None
    paper_dataset: PapersSet | None = None


class DataSettings(Section):
    sets: Annotated[dict[str, SetSettings], BeforeValidator(without_nulls)] = {}
    root: str | None = None
    hub: str | None = None
    mirror: str | None = None
    per_document: PositiveInt | None = None
    split_val: bool = False
    official_split: bool = False
    questions: PositiveInt | None = None
    loaders: NonNegativeInt = 0

    def field(self, dataset: str, name: str) -> str:
        """One of `data_sets.FIELDS`."""
        return getattr(self.sets.get(dataset), name, None) or getattr(data_set(dataset), name)


class TrainSettings(Section):
    seeds: Seeds = [0, 1, 2]
    objectives: Annotated[list[Literal["S", "S+M", "S+M+TI"]], Field(min_length=1)] = ["S", "S+M", "S+M+TI"]
    steps: PositiveInt | None = 200
    collapse_factor: PositiveFloat = 1.0
    epochs: PositiveInt = 100
    batch_size: PositiveInt = 5
    pass_size: PositiveInt | None = None
    reader_lr: NonNegativeFloat = 1e-4
    head_lr: NonNegativeFloat = 3e-3
    shared_lr: NonNegativeFloat | None = None
    ramp_steps: PositiveInt = 1
    decay: bool = False
    clip_norm: PositiveFloat | None = None
    head_width: Annotated[int, Field(ge=4)] = 64
    warm_steps: PositiveInt = 1500
    warm_lr: NonNegativeFloat = 3e-3
    checks: PositiveInt = 4
    save_every: PositiveInt = 100


SHAPES_NO_RUN = {"seeds", "objectives", "save_every"}  # these train settings say which runs are made, not how


class EvaluateSettings(Section):
    threshold: Share = 0.7
    k: PositiveInt = 3
    thresholds: Shares = [0.7, 0.8]  # these, the baselines' and the ks are the paper's
    baseline_thresholds: Shares = [0.05, 0.1, 0.5]
    areas: Shares = [0.05, 0.1, 0.25]
    ks: Counts = [1, 2, 3, 4, 5, 8, 10, 15, 20, 50, 100]
    batch_size: PositiveInt = 20
    masks_per_pass: PositiveInt = 100
    explainers: Annotated[list[CodeName], AfterValidator(distinct_methods)] = []
    rivals: list[Rival] = list(RIVALS)
    slow_questions: PositiveInt | None = None
    sweep_questions: PositiveInt | None = None

    @property
    def functions(self) -> dict[str, str]:
        """The user's explainers by their names, each as `module:name`."""
        return {setting.split(":")[1]: setting for setting in self.explainers}

    @property
    def middle_area(self) -> float:
        """For whatever is shown or tested at one area only."""
        return self.areas[(len(self.areas) - 1) // 2]


class ControlSettings(Section):
    train: Annotated[bool, BeforeValidator(lambda given: given == "learnable" or given)] = True
    questions: PositiveInt | None = None
    area: Share = 0.1
    giveaway: bool = False


class DiscrepancySettings(Section):
    train: Literal["none", "named", "main", "all"] = "main"
    seeds: Seeds | None = None
    main_seeds: Seeds | None = None
    rate_factors: list[PositiveFloat] = [0.3, 3.0]
    questions: PositiveInt | None = None
    upstream: str | None = None


class FidelitySettings(Section):
    questions: PositiveInt = 100
    evidence_questions: PositiveInt = 300
    answer_evidence: bool = True
    train: bool = True
    areas: Shares = [0.02, 0.05, 0.1, 0.15, 0.25, 0.4]
    causal_rivals: Annotated[list[Baseline], Field(min_length=1)] = list(BASELINES)
    randomised: list[Annotated[float, Field(gt=0, le=1)]] = [0.2, 0.4, 0.6, 0.8, 1.0]
    prior_weights: Weights = [0.5, 5.0, 20.0]
    minimality_weights: Weights = [0.1, 0.5, 5.0]
    ks: Counts = [1, 2, 3, 5, 10]
    second_judge: str | None = None
    pixel_judge: str | None = None
    pixel_questions: PositiveInt = 200


class ExplainSettings(Section):
    threshold: Share | None = None


class Settings(Section):
    profile: str = "main"
    pilot: bool = False
    recipe: Recipe = Recipe()
    checkpoint: str | None = None
    run: str | None = None
    reader: ReaderSettings = ReaderSettings()
    prior: PriorSettings = PriorSettings()
    data: DataSettings = DataSettings()
    train: TrainSettings = TrainSettings()
    evaluate: EvaluateSettings = EvaluateSettings()
    controls: ControlSettings = ControlSettings()
    discrepancies: DiscrepancySettings = DiscrepancySettings()
    fidelity: FidelitySettings = FidelitySettings()
    explain: ExplainSettings = ExplainSettings()

    @property
    def trains(self) -> bool:
        return not (self.checkpoint or self.run)

    @property
    def user_code(self) -> list[str]:
        """What of the user's own takes part in training, each as `module:name`."""
        settings = [self.reader.kind, self.recipe.head, self.recipe.minimality if self.trains else None]
        return [setting for setting in settings if setting and ":" in setting]

    @property
    def explain_threshold(self) -> float:
        return self.explain.threshold or self.evaluate.threshold

    @property
    def seeds(self) -> list[int]:
        return [0] if self.checkpoint else self.train.seeds

    @model_validator(mode="before")
    @classmethod
    def checkpoint_implies_released(cls, given: Any) -> Any:
        """The authors' weights fit only their own head, and were trained under their own masking."""
        recipe = given.get("recipe", {})
        if given.get("checkpoint") and isinstance(recipe, dict):
            return given | {"recipe": {"name": "released"} | recipe}
        return given

    @model_validator(mode="after")
    def recipe_fits_reader(self) -> "Settings":
        flipped = [name for name in self.reader.fixed_switches if getattr(self.recipe, name) != getattr(Recipe(), name)]
        if self.reader.weights and not self.reader.traits.is_papers:
            raise ValueError("reader.weights applies to Pix2Struct only")
        if flipped:
            raise ValueError(f"recipe.{flipped[0]} applies to Pix2Struct only, not to {self.reader.kind}")
        if self.checkpoint and self.run:
            raise ValueError("give either checkpoint or run")
        if self.checkpoint and not self.recipe.slot_batchnorm:
            raise ValueError("the authors' checkpoint needs recipe.slot_batchnorm=true, which builds their head")
        return self
