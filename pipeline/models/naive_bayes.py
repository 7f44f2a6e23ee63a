"""The log odds that a user likes an item, if their history's items were independent given that.

Miyahara and Pazzani, "Collaborative Filtering with the Simple Bayesian Classifier", PRICAI 2000.
An item of the history is as likely among those who do not like the candidate as among everyone.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse

from pipeline.data.interactions import Interactions
from pipeline.models.base import Epoch, Runtime
from pipeline.models.scorers.linear import Odds
from pipeline.models.voting import RECENCY, VotingModel, build_capped_matrix, strongest_links


class NaiveBayes(VotingModel):
    smoothing: float = Field(30, gt=0)
    damping: float = Field(0.5, ge=0, le=1)
    neighbors: int = Field(2000, ge=1)

    search_space: ClassVar[dict[str, Any]] = {
        "smoothing": {"low": 1, "high": 1000, "log": True},
        "damping": {"low": 0, "high": 1},
        **RECENCY,
    }

    def train(self, events: Interactions, runtime: Runtime) -> Iterator[Epoch]:
        yield Epoch(self.odds(build_capped_matrix(events), self.recency_in(events), runtime))

    def odds(self, matrix: sparse.csr_array, recency: float, runtime: Runtime) -> Odds:
        fans = matrix.sum(axis=0)
        shares = (fans + 0.5) / (matrix.shape[0] + 1)

        # P(item | other) = (together + smoothing * share) / (the other's fans + smoothing). Over
        # `share`, its logarithm is one term that most pairs lack, and one of the other item alone.
        related = strongest_links(matrix, self.neighbors, runtime)
        related.data /= self.smoothing * shares.repeat(np.diff(related.indptr))
        np.log1p(related.data, out=related.data)
        return Odds(
            recency=recency,
            weights=related,
            prior=np.log(shares / (1 - shares)),
            unrelated=-np.log1p(fans / self.smoothing),
            damping=self.damping,
        )
