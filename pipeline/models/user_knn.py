"""User-based nearest neighbours by cosine similarity. They are found when a query comes.

Sarwar et al., "Analysis of Recommendation Algorithms for E-Commerce", ACM EC 2000.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

from pydantic import Field

from pipeline.data.interactions import Interactions
from pipeline.models.base import Epoch, Runtime
from pipeline.models.scorers.linear import SimilarUsers
from pipeline.models.voting import RECENCY, VotingModel


class UserKnn(VotingModel):
    neighbors: int = Field(50, ge=1)
    shrink: float = Field(1, ge=0)

    search_space: ClassVar[dict[str, Any]] = {
        "neighbors": {"low": 10, "high": 500, "log": True},
        "shrink": {"low": 0.1, "high": 200, "log": True},
        **RECENCY,
    }

    def train(self, events: Interactions, runtime: Runtime) -> Iterator[Epoch]:
        by_item = events.matrix.T.tocsr()
        yield Epoch(SimilarUsers(self.recency_in(events), by_item, self.neighbors, self.shrink))
