"""How far a user departs from the baseline in each genre, spread by the genres' correlations."""

from collections.abc import Iterator
from typing import Any, ClassVar

from pydantic import Field
from scipy import sparse

from pipeline.data.descriptions import Descriptions
from pipeline.data.interactions import Interactions
from pipeline.data.ratings import Ratings
from pipeline.models.base import Need, Runtime
from pipeline.models.genre import correlated_genres
from pipeline.models.rating.base import Estimate, RatingModel, residuals
from pipeline.models.scorers.estimates import NeighbourMeans
from pipeline.models.scorers.rated import Biases


class GenreRating(RatingModel):
    attribute: str | None = None
    correlation: float = Field(0.3, ge=0)
    damping: float = Field(3, gt=0)

    needs: ClassVar[tuple[Need, ...]] = ("ratings", "categories")
    search_space: ClassVar[dict[str, Any]] = {
        "correlation": {"low": 0, "high": 1},
        "damping": {"low": 0.3, "high": 30, "log": True},
    }

    def estimates(
        self, events: Interactions, baseline: Biases, runtime: Runtime
    ) -> Iterator[Estimate]:
        shares, links = self.shares_and_links(events.about_items, events.n_items)
        sums, counts = by_genre(events.rated, baseline, shares)
        yield Estimate(NeighbourMeans(baseline, sums, counts, links, False, self.damping))

    def shares_and_links(
        self, about: Descriptions, n_items: int
    ) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Items by genres: their own, and with those that are related."""
        _, shares, related = correlated_genres(about, self.attribute)
        shares = shares[:n_items]
        return shares, shares + self.correlation * shares @ related


def by_genre(
    ratings: Ratings, baseline: Biases, shares: sparse.csr_array
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Users by genres: what the baseline leaves unexplained, and in how many ratings."""
    return ratings.by_user(residuals(ratings, baseline)) @ shares, ratings.by_user() @ shares
