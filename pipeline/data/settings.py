"""The `data` section of `params.yaml`: which files to read, and what their columns mean."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    PlainSerializer,
    WrapValidator,
    field_validator,
    model_validator,
)

from pipeline.data.context import CLOCK_FIELDS, PREVIOUS_EVENT, is_history_field
from pipeline.data.events import Ties
from pipeline.data.reading.ids import as_id
from pipeline.data.reading.names import plain
from pipeline.data.reading.numbers import Decimal
from pipeline.data.reading.tables import Layout
from pipeline.errors import RecmillError
from pipeline.strict import Strict, refuse


def _versioned(path: Path) -> Path:
    if path.parts[:1] != ("data",) or ".." in path.parts:
        raise ValueError(f"{path} must be a path under data/, so that DVC sees it change")
    for folder in path.parents[:-2]:
        if folder.is_symlink():
            raise ValueError(f"{folder} is a link, so DVC would not see {path.name} change")
    return path


def known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (LookupError, OSError, ValueError):
        raise RecmillError(f"unknown time zone {name!r}; give one such as Europe/Paris") from None


def is_uri(place: object) -> bool:
    return isinstance(place, str) and re.match(r"[a-zA-Z][\w+.-]+:/", place) is not None


def _or_uri(given: Any, as_path: Callable[[Any], Path]) -> Path | str:
    return given if is_uri(given) else as_path(given)


def _as_cell(value: Any) -> Any:
    return as_id(value).casefold() if isinstance(value, str | int | float) else value


DataPath = Annotated[Path, AfterValidator(_versioned)]
# A URI is for Spark, and stays text.
_PathOrUri = Annotated[DataPath, WrapValidator(_or_uri), PlainSerializer(str)]
EventsPlace = Annotated[Path | str, GetPydanticSchema(lambda _, schema: schema(_PathOrUri))]
# What a cell is compared with, in any letter case. YAML may have made a number or a boolean of it.
Cell = Annotated[str, BeforeValidator(_as_cell)]
Effect = Annotated[float, Field(ge=0)] | Literal["return", "drop"]


class Columns(Strict):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    user: str
    item: str
    time: str | None = None
    clock: str | None = None
    position: str | None = None
    rating: str | None = None
    weight: str | None = None
    basket: str | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_name_list(cls, name: Any) -> Any:
        if isinstance(name, list):
            raise ValueError("takes one name; give the others in `data.aliases: {NAME: [OTHER]}`")
        return name

    @model_validator(mode="after")
    def _make_sense_together(self) -> Self:
        if self.user == self.item:
            raise refuse(("item",), f"{self.item!r} is the user's column already")
        if self.clock and not self.time:
            raise refuse(("clock",), "a time of day needs its date in `time`")
        if self.position and self.time:
            raise refuse(("position",), "`time` gives the order already")
        return self


class Links(Strict):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    path: DataPath
    id: str
    key: str


class MetadataFile(Layout):
    path: DataPath
    id: str
    title: str | None = None
    categories: list[str] = Field(default_factory=list)
    flags: dict[str, list[str]] = Field(default_factory=dict)
    text: list[str] = Field(default_factory=list)
    numbers: list[str] = Field(default_factory=list)
    category_separator: str = Field("|", min_length=1)
    links: Links | None = None
    ignore_prefix: re.Pattern[str] | None = None


class DataSettings(Layout):
    events: EventsPlace
    test_events: EventsPlace | None = None
    test_negatives: DataPath | None = None
    columns: Columns
    day_first: bool | None = None
    decimal: Decimal | None = None
    timezone: Annotated[str, AfterValidator(known_zone)] = "UTC"
    guests: list[Cell] = Field(default_factory=list)
    min_rating: float | None = None
    unrated: float | None = None
    outcomes: dict[str, dict[Cell, Effect]] = Field(default_factory=dict)
    context: list[str] = Field(default_factory=list)
    items: MetadataFile | None = None
    users: MetadataFile | None = None
    ties: Ties
    rows_in_order: bool = False
    sample_users: float | None = Field(None, gt=0)
    sample_seed: int = Field(0, ge=0, lt=2**32)
    k_core: int = Field(0, ge=0)

    @property
    def has_order(self) -> bool:
        return bool(self.columns.time or self.columns.position or self.rows_in_order)

    @property
    def item_attributes(self) -> list[str]:
        return [*self.items.categories, *self.items.flags] if self.items else []

    @model_validator(mode="after")
    def _ratings_are_there(self) -> Self:
        for name in ("min_rating", "unrated"):
            if getattr(self, name) is not None and self.columns.rating is None:
                raise refuse((name,), "needs `data.columns.rating`")
        return self

    @model_validator(mode="after")
    def _context_is_known_beforehand(self) -> Self:
        later = filter(None, [self.columns.rating, self.columns.weight, *self.outcomes])
        known_later = set(map(plain, [self.columns.item, *later]))
        for name in self.context:
            if name == "user" or is_history_field(name):
                why = "is a field already; name it in a variant's `context`, not here"
            elif plain(name) in known_later:
                why = f"is known only after the event; {PREVIOUS_EVENT}{name} is known before"
            elif name in CLOCK_FIELDS and self.columns.time is None:
                why = "needs `data.columns.time`"
            elif name.startswith(PREVIOUS_EVENT) and not self.has_order:
                why = "needs events that have an order"
            else:
                continue
            raise refuse(("context",), f"{name!r} {why}")
        return self
