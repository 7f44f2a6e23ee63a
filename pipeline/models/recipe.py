"""What to fit."""

from typing import Any, Self

from pydantic import Field

from pipeline.models.base import Model
from pipeline.models.registry import model_class
from pipeline.strict import Strict


class Recipe(Strict):
    """A model with all of its settings spelled out, so that a later default cannot change it."""

    model: str
    settings: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def of(cls, model: str, settings: dict[str, Any]) -> Self:
        return cls(model=model, settings=model_class(model).parse(settings).model_dump())

    @property
    def parts(self) -> list[Self]:
        """The recipes that it embeds."""
        return list(map(self.parse, self.settings.get("retrievers", ())))

    @property
    def with_parts(self) -> list[Self]:
        return [self, *self.parts]

    @property
    def served_with(self) -> list[str]:
        classes = [model_class(part.model) for part in self.with_parts]
        return sorted({name for each in classes for name in each.served_with})

    def build(self) -> Model:
        return model_class(self.model).parse(self.settings)
