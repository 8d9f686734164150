"""The three recipes, and the switches in which they differ."""

import re
from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, field_validator, model_validator

WEIGHTS = {  # the paper's Table 4 gives two values; its Eq. 3 and its code assign them to opposite terms
    "code": {"prior_weight": 5.0, "minimality_weight": 0.5},
    "equation": {"prior_weight": 0.5, "minimality_weight": 5.0},
}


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
    warm_start: bool = False  # ours, and not the paper's: the head first learns the prior alone
    warm_only: bool = False  # and Eq. 3 never follows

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
    def starts_warm(self) -> bool:
        """An objective without the prior must not see it through the warm start."""
        return self.warm_start and self.prior_weight > 0

    @property
    def couples_batch(self) -> bool:
        """Whether one page's loss depends on the other pages of its forward pass."""
        return self.matrix_l1 or self.matrix_tv or self.first_grid or self.slot_batchnorm


def stored_recipe(fields: dict[str, Any]) -> Recipe:
    """A file that does not name a later switch was made without it."""
    return Recipe.model_validate(dict.fromkeys(QUIRKS, False) | fields)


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
    "slot_batchnorm", "lower_case", "all_query_tokens", "plain_optimiser", "short_batch", "box_ranking",
    "batch_background", "ratio_padding", "header_ratio",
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
WARM_ONLY: dict[str, Any] = {"warm_start": True, "warm_only": True}  # a head that copies the prior, without Eq. 3
