"""The types and the strict base class that parameters are declared with."""

import sys
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from ginitree.errors import InputError, suggestion
from ginitree.params.labels import label_text

Kind = Literal["tree", "forest", "boosting", "auto"]
# What a sentence calls a model of each kind.
KIND_NOUNS = {"tree": "tree", "forest": "forest", "boosting": "booster", "auto": "blend"}
Task = Literal["classification", "ordinal", "hierarchical", "regression", "poisson", "survival"]
# The tasks whose trees reduce the Poisson deviance, and all those that have no classes.
RATE_TASKS = ("poisson", "survival")
NUMERIC_TASKS = ("regression", *RATE_TASKS)
Criterion = Literal["gini", "entropy", "tsallis", "error"]
Missing = Literal["learn", "surrogate", "fractional", "impute"]
DateUnit = Literal["timestamp", "hour", "weekday", "day", "month"]
Direction = Literal["increasing", "decreasing"]
Unseen = Literal["missing", "error"]
# Whether it holds, the parameter to change, and the message.
Conflict = tuple[bool, str, str]


class StrictModel(BaseModel):
    """Refuses an unknown field, and offers the nearest known name."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_fields(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            for name in given:
                if name not in cls.model_fields:
                    message = cls._unknown_field(str(name))
                    raise InputError(message, code="unknown_field", parameter=str(name))
        return given

    @classmethod
    def _unknown_field(cls, name: str) -> str:
        return f"There is no field {name!r}. {suggestion(name, cls.model_fields)}"


class CheckedParams(StrictModel):
    """Parameters that may be numpy's scalars, and of which some cannot go together."""

    @model_validator(mode="before")
    @classmethod
    def _take_plain_values(cls, given: Any) -> Any:
        return plain(given) if isinstance(given, Mapping) else given

    @model_validator(mode="after")
    def _refuse_conflicts(self) -> Self:
        for conflict, name, message in self._conflicts():
            if conflict:
                raise InputError(message, code="conflicting_parameters", parameter=name)
        return self

    def _conflicts(self) -> list[Conflict]:
        """Combinations that make no sense."""
        raise NotImplementedError


def expects(description: str) -> WrapValidator:
    """One plain message for a union, in place of pydantic's one for each member."""

    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(f"Give {description}, not {value!r:.80}.") from None

    return WrapValidator(validate)


def plain(value: Any) -> Any:
    """Python's own scalars for numpy's, and class labels as the text that JSON keys are."""
    if isinstance(value, Mapping):
        return {label_text(plain(key)): plain(item) for key, item in value.items()}
    numpy = sys.modules.get("numpy")  # It is slow to import, and the command line never needs it.
    return value.item() if numpy and isinstance(value, numpy.generic) else value


LARGEST = 2**31 - 1
Count = Annotated[int, Field(ge=1, le=LARGEST)]
Several = Annotated[int, Field(ge=2, le=LARGEST)]
Share = Annotated[float, Field(gt=0, le=1)]
Factor = Annotated[float, Field(ge=1e-12, le=1e12)]
Cost = Annotated[float, Field(ge=0, le=1e12)]
Order = Annotated[float, Field(gt=0, le=100)]
LeafShare = Annotated[float, Field(gt=0, lt=1)]
Auto = Literal["auto"]
