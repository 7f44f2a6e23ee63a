"""How alike items are, by the users that they share. It is the same whichever model is served."""

import numpy as np
import pandas as pd
from scipy import sparse

from pipeline.data.ragged import Ragged
from pipeline.models.scorers.content import unit
from pipeline.saved import Contents

# Of a larger audience a sample stands in, so that a bestseller costs no more than any other item.
_MOST_USERS = 1000
# Keeps an item that only one user has had from being the nearest to all of theirs.
_SHRINK = 10


class Likeness:
    def __init__(self, contents: Contents) -> None:
        had = contents.histories.indicator(len(contents.items))
        # Every item takes the first of its users in one order, so that the samples overlap.
        self._had = had[pd.util.hash_array(np.arange(had.shape[0])).argsort()]
        whole = self._had.T.tocsr()
        self.sizes = np.diff(whole.indptr)
        ends = np.minimum(whole.indptr[1:], whole.indptr[:-1] + _MOST_USERS)
        self._samples = Ragged(whole.indices, whole.indptr[:-1], ends).summed(had.shape[0])
        self._rates = (_MOST_USERS / self.sizes.clip(1)).clip(max=1)
        self._vectors = getattr(contents.own_route.scorer, "item_vectors", np.empty(0))

    def between(self, items: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Cosines of audiences; for an item with none, of the model's vectors if it has any."""
        shared = (self._samples[items] @ self._samples[others].T).toarray()
        shared /= np.minimum.outer(self._rates[items], self._rates[others])
        norms = np.sqrt(np.outer(self.sizes[items], self.sizes[others].astype(np.float64)))
        cosines = shared / norms.clip(1)
        if self._vectors.size and not norms.all():
            of_vectors = unit(self._vectors[items]) @ unit(self._vectors[others]).T
            cosines = np.where(norms > 0, cosines, of_vectors)
        return cosines.clip(0, 1)

    def around(self, item: int) -> np.ndarray:
        """A row of every item's shrunk cosine with this one: -inf for those that share no user."""
        sample: sparse.csr_array = self._samples[[item]]
        shared = sample @ self._had
        norms = np.sqrt(float(self.sizes[item]) * self.sizes[shared.indices])
        scores = np.full((1, len(self.sizes)), -np.inf, np.float32)
        scores[0, shared.indices] = (shared.data / self._rates[item] / (norms + _SHRINK)).clip(
            max=1
        )
        return scores

    def diversified(
        self, items: np.ndarray, scores: np.ndarray, k: int, diversity: float
    ) -> list[int]:
        """The places of `k` of these items, by maximal marginal relevance.

        Carbonell and Goldstein, SIGIR 1998. The best of them always comes first.
        """
        cosines, nearest = self.between(items, items), np.zeros(len(items))
        merits = (1 - diversity) * (scores - scores.min()) / (np.ptp(scores) or 1)
        chosen: list[int] = []
        for _ in range(min(k, len(items))):
            chosen.append(place := int(np.argmax(merits - diversity * nearest)))
            merits[place], nearest = -np.inf, np.maximum(nearest, cosines[place])
        return chosen
