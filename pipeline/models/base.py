"""The model interface. A model is its settings, plus a way to train."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

from pipeline.data.interactions import Interactions
from pipeline.models.scorers.base import Scorer
from pipeline.strict import Strict

Need = Literal["order", "repeats", "ratings", "categories", "text"]

# What a model lacks, in the words of its refusal.
NEEDS: dict[Need, str] = {
    "order": "events that have an order",
    "repeats": "`repeats` to be true",
    "ratings": "events with ratings",
    "categories": "item metadata with categories",
    "text": "item metadata with titles or other text",
}


@dataclass(frozen=True)
class Runtime:
    """What a project decides for all of its models."""

    seed: int
    threads: int
    device: str
    repeats: bool


@dataclass(frozen=True)
class Epoch:
    """The model as it stands. Later epochs leave its scorer as it is."""

    # A function puts off a costly copy from a GPU, which most epochs of a fit never need.
    snapshot: Scorer | Callable[[], Scorer]
    loss: float | None = None

    @cached_property
    def scorer(self) -> Scorer:
        return self.snapshot() if callable(self.snapshot) else self.snapshot


class Model(Strict):
    search_space: ClassVar[dict[str, Any]] = {}
    needs: ClassVar[tuple[Need, ...]] = ()
    # Packages that its scorer imports, and that are shipped only with it.
    served_with: ClassVar[tuple[str, ...]] = ()
    # What to do if its fit runs out of memory.
    to_save_memory: ClassVar[str] = "raise `min_item_events` or `min_user_events`"

    @abstractmethod
    def train(self, events: Interactions, runtime: Runtime) -> Iterator[Epoch]:
        """Yield after every epoch. A closed-form model yields once."""

    def wants(self) -> tuple[Need, ...]:
        """What it needs with these settings."""
        return self.needs

    def rates(self) -> bool:
        """Whether it predicts ratings, as well as making lists."""
        return False
