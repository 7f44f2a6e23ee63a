"""What a recommender gives back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

# What a reason's weight is: its exact part in the score, or only how alike the two items are.
Explanation = Literal["contribution", "similarity"]


class Entry(NamedTuple):
    id: str
    title: str | None


class Reason(NamedTuple):
    id: str
    title: str | None
    weight: float


class Suggestion(NamedTuple):
    id: str
    score: float
    title: str | None
    because: Sequence[Reason] | None = None

    def as_json(self) -> dict[str, Any]:
        shown = {"id": self.id, "score": self.score, "title": self.title}
        if self.because is None:
            return shown
        return shown | {"because": [reason._asdict() for reason in self.because]}


@dataclass
class Recommendations:
    """A list, best first, with the route that made it and any ids that meant nothing to it."""

    items: list[Suggestion]
    source: str
    unknown: dict[str, list[str]]
    explanation: Explanation | None = None
    # Of candidates to rank: those that are allowed but have no score, in the order given.
    unranked: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[Suggestion]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    @property
    def ids(self) -> list[str]:
        return [item.id for item in self.items]

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"items": [item.as_json() for item in self.items]}
