"""Item-based nearest neighbours by cosine similarity, optionally raised for shared genres.

Deshpande and Karypis, "Item-Based Top-N Recommendation Algorithms", ACM TOIS 22(1), 2004.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

from pydantic import Field

from pipeline.data.descriptions import Descriptions
from pipeline.data.interactions import Interactions
from pipeline.models.base import Epoch, Need, Runtime
from pipeline.models.scorers.linear import ItemWeights
from pipeline.models.voting import RECENCY, Boost, VotingModel, build_capped_matrix, strongest_links


class ItemKnn(VotingModel):
    neighbors: int = Field(100, ge=1)
    shrink: float = Field(10, ge=0)
    genre_boost: float = Field(0, ge=0)

    search_space: ClassVar[dict[str, Any]] = {
        "neighbors": {"low": 5, "high": 1000, "log": True},
        "shrink": {"low": 0.1, "high": 500, "log": True},
        **RECENCY,
    }

    def wants(self) -> tuple[Need, ...]:
        return ("categories",) if self.genre_boost else ()

    def train(self, events: Interactions, runtime: Runtime) -> Iterator[Epoch]:
        boost = self.boost(events.about_items)
        matrix = build_capped_matrix(events)
        links = strongest_links(matrix, self.neighbors, runtime, self.shrink, boost)
        yield Epoch(ItemWeights(self.recency_in(events), links))

    def boost(self, about: Descriptions) -> Boost | None:
        if not self.genre_boost:
            return None
        return self.genre_boost, about.values_of(about.genre_attribute or "")[0]
