"""Nearest neighbours with baselines, by the cosine of what the baseline leaves unexplained.

Koren, "Factor in the Neighbors", ACM TKDD 4(1), 2010.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

from pydantic import Field
from scipy import sparse

from pipeline.data.interactions import Interactions
from pipeline.models.base import Runtime
from pipeline.models.rating.base import Estimate, RatingModel, residuals
from pipeline.models.scorers.estimates import NeighbourMeans
from pipeline.models.scorers.rated import Biases
from pipeline.models.voting import strongest_links


class ItemKnnRating(RatingModel):
    neighbors: int = Field(300, ge=1)
    shrink: float = Field(10, gt=0)
    sharpness: float = Field(1.2, gt=0, le=8)
    damping: float = Field(8, gt=0)

    links_users: ClassVar[bool] = False
    search_space: ClassVar[dict[str, Any]] = {
        "neighbors": {"low": 30, "high": 1000, "log": True},
        "shrink": {"low": 1, "high": 500, "log": True},
        "sharpness": {"low": 1, "high": 3},
        "damping": {"low": 1, "high": 100, "log": True},
    }

    def estimates(
        self, events: Interactions, baseline: Biases, runtime: Runtime
    ) -> Iterator[Estimate]:
        ratings = events.rated
        left, counts = ratings.by_user(residuals(ratings, baseline)), ratings.by_user()
        if self.links_users:
            left, counts = left.T.tocsr(), counts.T.tocsr()
        links = strongest_links(left, self.neighbors, replace(runtime, repeats=False), self.shrink)
        yield Estimate(self.scorer(baseline, left, counts, links))

    def scorer(
        self,
        baseline: Biases,
        left: sparse.csr_array,
        counts: sparse.csr_array,
        links: sparse.csr_array,
    ) -> NeighbourMeans:
        """`links` are cosines."""
        links.data = links.data.clip(0) ** self.sharpness
        links.eliminate_zeros()
        # As that many ratings of average likeness, so that the other settings do not move it.
        damping = self.damping * float(links.data.mean()) if links.nnz else 1.0
        return NeighbourMeans(baseline, left, counts, links, self.links_users, damping)


class UserKnnRating(ItemKnnRating):
    links_users: ClassVar[bool] = True
