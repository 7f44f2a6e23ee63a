"""The base of every settings class: frozen, and loud about keys that it does not know."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from pipeline.errors import RecmillError, unknown

Place = tuple[str | int, ...]


class SettingsError(RecmillError):
    """Settings that were refused, each with its path of keys."""

    def __init__(self, problems: list[tuple[Place, str]]) -> None:
        self.problems = problems
        super().__init__("\n".join(f"{dotted(place)}: {why}" for place, why in problems))


def dotted(place: Place) -> str:
    return ".".join(str(key) for key in place if key != "[key]") or "top level"


def refuse(place: Place, why: str) -> PydanticCustomError:
    """An error for a validator to raise about a key below the object that it checks."""
    return PydanticCustomError("refused", "{why}", {"place": place, "why": why})


def plain_name(name: str) -> str:
    """These names go into commands, paths, queries and tags, where little else stays text."""
    if not re.fullmatch(r"[a-z0-9]([a-z0-9_-]{0,48}[a-z0-9])?", name):
        raise RecmillError("a name has up to 50 lower-case letters and digits, with - or _ between")
    return name


Name = Annotated[str, AfterValidator(plain_name)]


class Strict(BaseModel):
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, validate_default=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise refuse((key,), unknown("key", key, cls.model_fields))
        return given

    @classmethod
    def parse(cls, given: Any, within: Place = ()) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            problems = [
                (
                    (*within, *problem["loc"], *problem.get("ctx", {}).get("place", ())),
                    problem["msg"].removeprefix("Value error, "),
                )
                for problem in error.errors()
            ]
            raise SettingsError(problems) from None
