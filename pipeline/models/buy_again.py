"""A user's own items, by how often and how lately they had them; then the popular ones."""

from collections.abc import Iterator
from typing import Any, ClassVar

from pydantic import Field

from pipeline.data.interactions import Interactions
from pipeline.models.base import Epoch, Model, Need, Runtime
from pipeline.models.popularity import Popularity
from pipeline.models.scorers.counts import OwnItems


class BuyAgain(Model):
    recency: float = Field(0.5, ge=0, le=4)

    needs: ClassVar[tuple[Need, ...]] = ("repeats",)
    search_space: ClassVar[dict[str, Any]] = {"recency": {"low": 0, "high": 2}}

    def train(self, events: Interactions, runtime: Runtime) -> Iterator[Epoch]:
        counts = Popularity(half_life="auto").counts(events, runtime.repeats)
        recency = 0.0 if events.steps is None else self.recency
        yield Epoch(OwnItems(counts / (1 + counts.max()), recency))
