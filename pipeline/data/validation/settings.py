"""The `validation` section of `params.yaml`."""

from typing import Any

from pydantic import Field, field_validator

from pipeline.strict import Strict


class ValidationSettings(Strict):
    max_unusable: float = Field(0.01, ge=0, le=1)
    max_past_change: float = Field(0.02, ge=0)
    window_days: float | None = Field(None, gt=0)
    trusted_context: list[str] = Field(default_factory=list)
    expectations: list[dict[str, Any]] = Field(default_factory=list)

    @field_validator("expectations")
    @classmethod
    def _each_has_a_type(cls, given: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if not all(isinstance(each.get("type"), str) for each in given):
            raise ValueError("each needs a `type`, such as expect_column_values_to_be_between")
        return given
