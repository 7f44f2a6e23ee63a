"""EASE: a ridge regression of each item on all the others, solved in closed form.

Steck, "Embarrassingly Shallow Autoencoders for Sparse Data", WWW 2019.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse

from pipeline.data.interactions import Interactions
from pipeline.errors import RecmillError
from pipeline.models.base import Epoch, Runtime
from pipeline.models.devices import uses_cuda
from pipeline.models.scorers.linear import ItemWeights
from pipeline.models.threads import Workers, native_threads
from pipeline.models.topk import blocks
from pipeline.models.voting import RECENCY, VotingModel


class Ease(VotingModel):
    l2: float = Field(300, gt=0)
    max_items: int = Field(30_000, ge=1)

    search_space: ClassVar[dict[str, Any]] = {
        "l2": {"low": 1, "high": 10_000, "log": True},
        **RECENCY,
    }
    to_save_memory: ClassVar[str] = "raise `min_item_events`"

    def train(self, events: Interactions, runtime: Runtime) -> Iterator[Epoch]:
        n_items = events.n_items
        if n_items > self.max_items:
            raise RecmillError(
                f"ease needs {4 * n_items**2 / 1e9:.1f} GB for {n_items:,} items and is limited "
                f"to {self.max_items:,}; raise `max_items` or `min_item_events`, or use gf-cf"
            )
        weights = _inverse_gram(events.matrix, self.l2, runtime)
        if weights is None:
            raise RecmillError(f"ease cannot be solved with l2={self.l2:g}; raise it")
        weights *= -1 / weights.diagonal()
        np.fill_diagonal(weights, 0)
        yield Epoch(ItemWeights(self.recency_in(events), weights))


def _inverse_gram(matrix: sparse.csr_array, l2: float, runtime: Runtime) -> np.ndarray | None:
    """The inverse of `matrix.T @ matrix + l2`, unless rounding has left it with none."""
    if uses_cuda(runtime.device):
        from pipeline.models.cuda.inversion import inverse_gram

        return inverse_gram(matrix, l2, "cuda")
    from scipy.linalg import lapack

    from pipeline.models.kernels.neighbours import add_products, layout, mirror

    n_items, sides = matrix.shape[1], (layout(matrix.T.tocsr()), layout(matrix))
    gram = np.zeros((n_items, n_items), np.float32)
    with Workers(runtime.threads) as each:
        each(
            lambda rows: add_products(gram[rows], rows.start, *sides, True), blocks(n_items, 1, 64)
        )
    gram[np.diag_indices(n_items)] += l2
    # The transpose of a symmetric matrix is the same matrix in the layout that LAPACK wants.
    with native_threads(runtime.threads):
        factor, failed = lapack.spotrf(gram.T, overwrite_a=True, clean=False)
        return None if failed else mirror(lapack.spotri(factor, overwrite_c=True)[0].T)
