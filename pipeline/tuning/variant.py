"""One entry under `variants` in `params.yaml`."""

import math
from itertools import product
from typing import Any, Self

from pydantic import Field, model_validator

from pipeline.errors import unknown
from pipeline.models.recipe import Recipe
from pipeline.models.registry import BLEND, MODELS, model_class
from pipeline.strict import SettingsError, Strict, refuse


class Dimension(Strict):
    """The values that one setting may take: a range, or a list of choices."""

    low: float | None = None
    high: float | None = None
    log: bool = False
    choices: list[Any] | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _range_or_choices(self) -> Self:
        if self.choices is not None and self.model_fields_set == {"choices"}:
            return self
        if self.choices is not None or self.low is None or self.high is None:
            raise ValueError("give either `low` and `high`, or `choices`")
        if self.low >= self.high:
            raise ValueError("`low` must be below `high`")
        if self.log and self.low <= 0:
            raise ValueError("a `log` range must start above 0")
        return self

    def holds(self, value: Any) -> bool:
        if self.choices:
            return value in self.choices
        return isinstance(value, int | float) and self.low <= value <= self.high  # type: ignore[operator]


class Variant(Strict):
    model: str
    settings: dict[str, Any] = Field(default_factory=dict)
    trials: int = Field(0, ge=0)
    search: dict[str, Dimension] | None = None

    @property
    def space(self) -> dict[str, Dimension]:
        """`search`, or else the model's own space less the settings that are fixed."""
        if self.search is not None:
            return self.search
        default = model_class(self.model).search_space
        return {name: Dimension(**default[name]) for name in default if name not in self.settings}

    @property
    def lists_its_choices(self) -> bool:
        """Whether the budget covers every combination, so that each is simply tried once."""
        return (
            math.prod(len(d.choices or ()) or math.inf for d in self.space.values()) <= self.trials
        )

    def choices_of(self, name: str) -> list[Any]:
        """Those that the study may pick for this setting."""
        return (name in self.space and self.space[name].choices) or []

    def first_trials(self) -> list[dict[str, Any]]:
        """The variant as it stands comes first, so that tuning never does worse than that."""
        untuned, space = self.recipe().settings, self.space
        own = {name: untuned[name] for name in space if space[name].holds(untuned[name])}
        for name, value in own.items():
            if choices := space[name].choices:
                own[name] = choices[choices.index(value)]
        if not self.lists_its_choices:
            return [own]
        combinations = product(*(dimension.choices or () for dimension in space.values()))
        every = [dict(zip(space, values, strict=True)) for values in combinations]
        return sorted(every, key=lambda settings: settings != own)

    def recipe(self, chosen: dict[str, Any] | None = None) -> Recipe:
        return Recipe.of(self.model, self.settings | (chosen or {}))

    @model_validator(mode="after")
    def _fits_its_model(self) -> Self:
        if self.model not in MODELS:
            raise refuse(("model",), unknown("model", self.model, MODELS))
        try:
            self.recipe()
        except SettingsError as error:
            place, why = error.problems[0]
            raise refuse(("settings", *place), why) from None
        for name, dimension in self.space.items():
            for value in dimension.choices or (dimension.low, dimension.high):
                self._check_searched(name, value)
        if self.search and "trials" not in self.model_fields_set:
            raise refuse(("search",), "a search needs a budget; add `trials`")
        if self.trials and not self.space:
            raise refuse(("trials",), f"{self.model} has nothing left to search")
        return self

    def _check_searched(self, name: str, value: Any) -> None:
        try:
            self.recipe({name: value})
        except SettingsError as error:
            raise refuse(("search", name), f"{error.problems[0][1]} (at {value!r})") from None


class BlendSection(Strict):
    """The `blend` section: a variant whose retrievers are other variants, by name."""

    retrievers: list[str] = Field(default_factory=list)
    settings: dict[str, Any] = Field(default_factory=dict)
    trials: int = Field(0, ge=0)
    search: dict[str, Dimension] | None = None

    def variant(self, recipes: list[Recipe]) -> Variant:
        given = self.model_dump(exclude={"retrievers"}, exclude_unset=True)
        settings = self.settings | {"retrievers": [recipe.model_dump() for recipe in recipes]}
        return Variant.parse(given | {"model": BLEND, "settings": settings})
