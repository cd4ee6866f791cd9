"""The types that stages and tools declare their options with."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

T = TypeVar("T")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Lower = BeforeValidator(_lowered)
# One value may stand in place of a list of one.
Many = Annotated[list[T], BeforeValidator(_listed), Field(json_schema_extra={"x-one-or-many": True})]
Scalar = Annotated[int | float | bool | str, Field(union_mode="left_to_right")]
Shape = list[Annotated[int, Field(ge=0)]]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NotNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, value: Any) -> Any:
        """A key with nothing after it, as when its entries are commented out, counts as absent."""
        if not isinstance(value, dict):
            return value
        return {k: v for k, v in value.items() if v is not None or k not in cls.model_fields}


class Limits(Section):
    timeout: Positive | None = None
    """Seconds after which a step is ended, and NG."""
    memory: Positive | None = None
    """Gigabytes above which a step is ended, and NG."""


LIMITS = tuple(Limits.model_fields)
