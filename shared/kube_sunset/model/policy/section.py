"""The base of every table in the config file."""

from pydantic import BaseModel, ConfigDict, ValidatorFunctionWrapHandler, field_validator


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _no_switch_for_a_number(cls, stated: object, read: ValidatorFunctionWrapHandler) -> object:
        """`max_evictions = false` must not be read as 0."""
        value = read(stated)
        if isinstance(stated, bool) and not isinstance(value, bool):
            raise ValueError("expected a number")
        return value
