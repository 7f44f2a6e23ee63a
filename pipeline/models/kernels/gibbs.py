"""A Gibbs sampler for ratings that are the product of a user's and an item's sums of features.

Features are reached through their side's rows, and not through each rating, as in Rendle, "Scaling
Factorization Machines to Relational Data", VLDB 2013.
"""

from dataclasses import dataclass

import numba
import numpy as np
from scipy import sparse

_INITIAL_SCALE = 0.05


@dataclass(frozen=True)
class Block:
    """Rows (users, say) by features, in groups that each share a prior; and each row's ratings."""

    features: sparse.csc_array
    sizes: np.ndarray
    # The ratings in order of row, where each row's begin, and the other side's row for each.
    order: np.ndarray
    offsets: np.ndarray
    others: np.ndarray

    @classmethod
    def of(cls, groups: list[sparse.csr_array], rows: np.ndarray, others: np.ndarray) -> "Block":
        groups = [group for group in groups if group.shape[1]]
        features = sparse.hstack(groups, "csc", np.float32)
        order = np.argsort(rows, kind="stable")
        offsets = np.searchsorted(rows[order], np.arange(features.shape[0] + 1))
        sizes = np.array([group.shape[1] for group in groups])
        return cls(features, sizes, order, offsets, others[order].astype(np.uint32))


class Side:
    """A block's weights, factors by features. `sums` are factors by rows, and end with ones."""

    def __init__(self, block: Block, factors: int, prior: float, rng: np.random.Generator) -> None:
        self.block, self.prior, self.rng = block, prior, rng
        # The last factor is the bias.
        self.weights = np.zeros((factors + 1, block.features.shape[1]), np.float32)
        self.weights[:-1] = _INITIAL_SCALE * rng.standard_normal(self.weights[:-1].shape)
        self.sums = np.ascontiguousarray(self.weights @ block.features.T)

    def resample(self, others: np.ndarray, errors: np.ndarray, precisions: np.ndarray) -> None:
        """`others` are the other side's factors, without its bias. `errors` are kept up to date."""
        block, features = self.block, self.block.features
        own_errors, others = (
            errors[block.order],
            np.vstack([others, np.ones(others.shape[1], "f4")]),
        )
        means, firmness = self._priors()
        noise = np.asarray(self.rng.standard_normal(self.weights.shape, np.float32))
        _sweep(
            self.weights,
            self.sums,
            (features.indptr.astype(np.int64), features.indices.astype(np.uint32), features.data),
            (means, firmness, noise),
            (block.offsets, block.others, own_errors, precisions[block.order]),
            others,
        )
        errors[block.order] = own_errors

    def _priors(self) -> tuple[np.ndarray, np.ndarray]:
        """Each weight's mean and precision, drawn for each group and factor."""
        sizes = self.block.sizes
        totals, squares = (
            np.add.reduceat(values, np.cumsum(sizes) - sizes, axis=1, dtype=np.float64)
            for values in (self.weights, self.weights**2)
        )
        centres = totals / (sizes + 1)
        firmness = self.rng.gamma((1 + sizes) / 2, 2 / (self.prior + squares - totals * centres))
        means = self.rng.normal(centres, ((sizes + 1) * firmness) ** -0.5)
        return means.astype("f4").repeat(sizes, axis=1), firmness.astype("f4").repeat(sizes, axis=1)


Three = tuple[np.ndarray, np.ndarray, np.ndarray]


@numba.njit(nogil=True, fastmath=True, cache=True, error_model="numpy")
def _sweep(
    weights: np.ndarray,
    sums: np.ndarray,
    features: Three,
    priors: Three,
    ratings: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    others: np.ndarray,
) -> None:
    """Draw each weight in turn, given all the rest."""
    (starts, rows, values), (means, firmness, noise) = features, priors
    offsets, partners, errors, precisions = ratings
    # Of each row's squared error in this factor: the curvature, the slope, and how far it moved.
    curvature, slope, moved = np.empty((3, sums.shape[1]), np.float32)
    levers = np.empty(len(errors), np.float32)
    for factor in range(len(weights)):
        for cell in range(len(errors)):
            levers[cell] = others[factor, partners[cell]]
        for row in range(len(moved)):
            bend = pull = np.float32(0)
            for cell in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
                bend += precisions[cell] * levers[cell] * levers[cell]
                pull += precisions[cell] * levers[cell] * errors[cell]
            curvature[row], slope[row], moved[row] = bend, pull, 0
        for feature in range(weights.shape[1]):
            cells = range(np.uint64(starts[feature]), np.uint64(starts[feature + 1]))
            bend = firmness[factor, feature]
            pull = bend * (means[factor, feature] - weights[factor, feature])
            for cell in cells:
                row = rows[cell]
                bend += values[cell] * values[cell] * curvature[row]
                pull += values[cell] * (slope[row] - moved[row] * curvature[row])
            step = pull / bend + noise[factor, feature] / np.sqrt(bend)
            weights[factor, feature] += step
            for cell in cells:
                moved[rows[cell]] += step * values[cell]
        for row in range(len(moved)):
            step = moved[row]
            sums[factor, row] += step
            for cell in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
                errors[cell] -= step * levers[cell]
