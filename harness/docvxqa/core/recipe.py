"""The three recipes, and the switches in which they differ."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    NonNegativeFloat,
    PositiveFloat,
    field_validator,
    model_validator,
)

WEIGHTS = {  # the paper's Table 4 gives two values; its Eq. 3 and its code assign them to opposite terms
    "code": {"prior_weight": 5.0, "minimality_weight": 0.5},
    "equation": {"prior_weight": 0.5, "minimality_weight": 5.0},
}


def code_name(name: str) -> str:
    module, _, member = name.partition(":")
    module = module.removesuffix(".py")
    if not all(part.isidentifier() for part in (*module.split("."), member)):
        raise ValueError("name your own code as module:name, such as mine:my_map for my_map in mine.py")
    if member.lower() == "docvxqa":
        raise ValueError("that name is the paper's method's; rename your function")
    return f"{module}:{member}"


CodeName = Annotated[str, AfterValidator(code_name)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def without_thousands_points(cls, given: Any, convert: Callable[[Any], Any]) -> Any:
        """pydantic would read the count 1.000 as 1."""
        value = convert(given)
        first = value[0] if isinstance(value, list) and value else value
        if type(first) is int and re.search(r"\d\.000\b", str(given)):
            raise ValueError("write a whole number without a point")
        return value


class Recipe(Section):
    """The defaults are `corrected`. Each switch is the field that is named after its id."""

    name: Literal["corrected", "paper", "released"] = "corrected"
    prior_weight: NonNegativeFloat = WEIGHTS["code"]["prior_weight"]
    minimality_weight: NonNegativeFloat = WEIGHTS["code"]["minimality_weight"]
    prior_source: Literal["both", "question", "answer", "evidence"] = "both"
    encoder_frozen: bool = False
    head: CodeName | None = None
    minimality: CodeName | None = None
    reader_lr_factor: PositiveFloat = 1.0  # for an arm of the audit that has rates of its own
    head_lr_factor: PositiveFloat = 1.0

    decoder_frozen: bool = True
    gamma_beta: Literal["code", "equation"] = "code"  # sets both weights, unless they are given
    no_zero_grad: bool = False
    matrix_l1: bool = False
    matrix_tv: bool = False
    masked_positions: bool = False
    header_masked: bool = False
    extra_answer_loss: NonNegativeFloat = 2.0  # the weight of the unmasked cross-entropy
    first_grid: bool = False
    padded_labels: bool = False
    slot_batchnorm: bool = False
    lower_case: bool = False
    all_query_tokens: bool = False
    two_way_query: bool = False
    plain_optimiser: bool = False
    short_batch: bool = False

    gold_answer_mask: bool = False
    quantile_threshold: Literal["page", "slots", "value"] = "page"
    box_ranking: bool = False
    batch_background: bool = False
    scorer: Literal["standard", "released"] = "standard"
    ratio_padding: bool = False
    header_ratio: bool = False

    @model_validator(mode="before")
    @classmethod
    def start_from_name(cls, given: Any) -> Any:
        given = {"name": given} if isinstance(given, str) else given
        if not isinstance(given, dict):
            return given
        fields = DEPARTURES.get(str(given.get("name")), {}) | given
        return WEIGHTS.get(str(fields.get("gamma_beta")), {}) | fields

    @model_validator(mode="after")
    def has_one_head_and_penalty(self) -> "Recipe":
        for own, switch in (("head", "slot_batchnorm"), ("minimality", "matrix_l1"), ("minimality", "matrix_tv")):
            if getattr(self, own) and getattr(self, switch):
                raise ValueError(f"recipe.{own} replaces what recipe.{switch} selects, so set that to false")
        return self

    def but(self, **changes: Any) -> "Recipe":
        return Recipe(**self.model_dump() | WEIGHTS.get(changes.get("gamma_beta", ""), {}) | changes)

    def training_fields(self) -> dict[str, Any]:
        """What a trained model depends on. Recipes that agree in these share their runs."""
        return self.model_dump(exclude={"name", "gamma_beta", *EVALUATION_ONLY})

    @property
    def changes(self) -> dict[str, Any]:
        """The fields that differ from the recipe of its name."""
        named = Recipe(name=self.name)
        return {field: value for field, value in self if value != getattr(named, field)}

    @property
    def variant(self) -> str:
        """Its own name, if its head or its penalty is not the paper's."""
        return "+".join(setting.split(":")[1] for setting in (self.head, self.minimality) if setting)

    @property
    def couples_batch(self) -> bool:
        """Whether one page's loss depends on the other pages of its forward pass."""
        return self.matrix_l1 or self.matrix_tv or self.first_grid or self.slot_batchnorm or bool(self.head)


def stored_recipe(fields: dict[str, Any]) -> Recipe:
    """A file that does not name a later switch was made without it."""
    known = {name: value for name, value in fields.items() if name not in STORED_VARIANTS}
    return Recipe.model_validate(dict.fromkeys(QUIRKS, False) | known)


def stored_variant(stored: dict[str, Any], recipe: dict[str, Any]) -> str:
    """From a run's notes or a manifest. Up to format version 4, our own variants were switches of the recipe."""
    earlier = [name for switch, name in STORED_VARIANTS.items() if recipe.get(switch)]
    return earlier[0] if earlier else stored.get("variant", "")


STORED_VARIANTS = {"warm_only": "warm-only", "warm_start": "warm-started"}


EVALUATION_ONLY = (
    "gold_answer_mask",
    "quantile_threshold",
    "box_ranking",
    "batch_background",
    "scorer",
    "ratio_padding",
    "header_ratio",
)
QUIRKS = (
    "no_zero_grad", "matrix_l1", "matrix_tv", "masked_positions", "header_masked", "first_grid", "padded_labels",
    "slot_batchnorm", "lower_case", "all_query_tokens", "two_way_query", "plain_optimiser", "short_batch",
    "box_ranking", "batch_background", "ratio_padding", "header_ratio",
)  # fmt: skip
PIX2STRUCT_ONLY = (*(name for name in QUIRKS if name != "box_ranking"), "scorer")

DEPARTURES: dict[str, dict[str, Any]] = {  # from `corrected`
    "paper": {"gamma_beta": "equation", "extra_answer_loss": 0.0, "quantile_threshold": "value"},
    "released": dict.fromkeys(QUIRKS, True)
    | {"decoder_frozen": False, "gold_answer_mask": True, "quantile_threshold": "slots", "scorer": "released"},
}

OBJECTIVES: dict[str, dict[str, Any]] = {  # the arms of Table 2
    "S": {"minimality_weight": 0.0, "prior_weight": 0.0},
    "S+M": {"prior_weight": 0.0},
    "S+M+TI": {},
}
