"""Genre correlations, from the catalogue alone, applied to a user's favourite genres.

Choi, Ko and Han, "A Movie Recommendation Algorithm Based on Genre Correlations", Expert Systems
with Applications 39(9), 2012. Their points are scaled by mean rating, and these by popularity.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import sparse

from pipeline.data.descriptions import Descriptions
from pipeline.data.interactions import Interactions
from pipeline.models.base import Epoch, Model, Need, Runtime
from pipeline.models.popularity import Popularity
from pipeline.models.scorers.content import Genres
from pipeline.models.topk import best_of

_MOST_RELATED = 50


class Genre(Model):
    attribute: str | None = None
    favourites: int = Field(3, ge=0)
    popularity: float = Field(0.5, ge=0, le=2)
    new_items: bool = True

    needs: ClassVar[tuple[Need, ...]] = ("categories",)
    search_space: ClassVar[dict[str, Any]] = {
        "favourites": {"low": 1, "high": 10},
        "popularity": {"low": 0, "high": 2},
    }

    def train(self, events: Interactions, runtime: Runtime) -> Iterator[Epoch]:
        yield Epoch(self.scorer(events.about_items, Popularity().counts(events, runtime.repeats)))

    def scorer(self, about: Descriptions, counts: np.ndarray) -> Genres:
        """`counts` are the fitted items' popularity."""
        names, shares, related = correlated_genres(about, self.attribute)
        counts = np.pad(counts, (0, len(about) - len(counts))) if self.new_items else counts
        return Genres(
            listed_names="|".join(names).encode(),
            affinity=(related + sparse.eye_array(len(names), dtype=np.float32)).tocsr(),
            shares=shares[: len(counts)],
            appeal=(1 + counts) ** self.popularity,
            favourites=self.favourites,
        )


def correlated_genres(
    about: Descriptions, attribute: str | None
) -> tuple[pd.Index, sparse.csr_array, sparse.csr_array]:
    """Their names; items by genres, in rows that sum to 1; and how often each goes with another."""
    genres, names = about.values_of(attribute or about.genre_attribute or "")
    together = (genres.T @ genres - sparse.diags_array(genres.sum(axis=0))).tocsr()
    cells = together.sorted_indices().tocoo()
    rows, others, counts = best_of((cells.row, cells.col, cells.data), _MOST_RELATED)
    related = sparse.csr_array(
        (counts / together.sum(axis=1)[rows], (rows, others)), together.shape
    )
    shares = (sparse.diags_array(1 / genres.sum(axis=1).clip(1)) @ genres).tocsr()
    return names, shares, related
