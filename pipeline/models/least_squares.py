"""One half-step of ALS, by a few conjugate-gradient steps a row (Takács et al., RecSys 2011)."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from pipeline.data.interactions import Interactions
from pipeline.models.devices import uses_cuda
from pipeline.models.kernels.gradients import solve
from pipeline.models.kernels.lanes import in_lanes, laid_in_lanes
from pipeline.models.kernels.neighbours import layout
from pipeline.models.scorers.vectors import Confidence
from pipeline.models.threads import Workers
from pipeline.models.topk import blocks

_STEPS = 3
_PART_ROWS, _PARTS_FOR_A_THREAD = 2048, 8

# A NumPy array, or a tensor on a GPU.
Vectors = Any


class Side(Protocol):
    """The users or the items, whose vectors are to fit 1 at their cells and 0 elsewhere."""

    def held(self, array: np.ndarray) -> Vectors: ...

    def array(self, vectors: Vectors) -> np.ndarray: ...

    def copy(self, vectors: Vectors) -> Vectors: ...

    def multiply_by_cooccurrences(self, vectors: np.ndarray) -> np.ndarray:
        """Return `B.T @ B @ vectors`, where `B` has a 1 at each of this side's cells."""

    def improve(self, vectors: Vectors, fixed: Vectors) -> None:
        """In place. Both are first turned to the basis in which what all rows share is diagonal.

        There a step costs only a row's cells. Products are the same in any, so none turns back.
        """


def make_sides(
    events: Interactions, confidence: Confidence, width: int, device: str, workers: Workers
) -> list[Side]:
    """Return the users' side and the items'."""
    if uses_cuda(device):
        from pipeline.models.cuda.least_squares import make_torch_sides

        return [*make_torch_sides(events, confidence, _STEPS, "cuda")]
    by_user = confidence.extra(events.histories, events.n_items)
    return [
        _CpuSide(extra, 1 + extra.data, confidence.penalties(extra), workers, width)
        for extra in (by_user, by_user.T.tocsr())
    ]


def improved_at_cells(
    vectors: np.ndarray,
    fixed: np.ndarray,
    cells: sparse.csr_array,
    targets: np.ndarray,
    penalties: np.ndarray,
    workers: Workers,
) -> np.ndarray:
    """`vectors`, moved towards those that best fit `targets` at `cells`, whatever is elsewhere."""
    alike = _replace_values(cells, np.ones_like(targets))
    side = _CpuSide(alike, targets, penalties.astype(np.float32), workers, vectors.shape[1])
    side.move(moved := side.held(vectors), side.held(fixed), np.zeros(side.width, np.float32))
    return side.array(moved)


def _replace_values(matrix: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


@dataclass(frozen=True)
class _CpuSide:
    # How much more than 1 each cell counts.
    extra: sparse.csr_array
    # Each cell's target, times all of its weight.
    pulls: np.ndarray
    penalties: np.ndarray
    each: Workers
    width: int

    def held(self, array: np.ndarray) -> np.ndarray:
        return laid_in_lanes(array)

    def array(self, vectors: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(vectors[:, : self.width])

    def copy(self, vectors: np.ndarray) -> np.ndarray:
        return vectors[:, : self.width].copy()

    def multiply_by_cooccurrences(self, vectors: np.ndarray) -> np.ndarray:
        binary = _replace_values(self.extra, np.ones_like(self.extra.data))
        parts = np.array_split(vectors, self.each.count, axis=1)
        return np.hstack(self.each(lambda part: binary.T @ (binary @ part), parts))

    def improve(self, vectors: np.ndarray, fixed: np.ndarray) -> None:
        own, others = (
            [side[rows, : self.width] for rows in blocks(len(side), 1, _PART_ROWS)]
            for side in (vectors, fixed)
        )
        shared, basis = np.linalg.eigh(sum(self.each(lambda part: part.T @ part, others)))
        self.each(lambda part: np.copyto(part, part @ basis), own + others)
        self.move(vectors, fixed, shared.clip(0))

    def move(self, vectors: np.ndarray, fixed: np.ndarray, shared: np.ndarray) -> None:
        shared = np.pad(shared, (0, vectors.shape[1] - self.width))
        problem = fixed, shared, self.penalties, *layout(self.extra), self.pulls, _STEPS
        # Parts of like cost, in which a row counts as a few cells.
        costs = self.extra.indptr + 8 * np.arange(len(vectors) + 1)
        marks = np.linspace(0, costs[-1], _PARTS_FOR_A_THREAD * self.each.count + 1)
        bounds = np.searchsorted(costs, marks)
        self.each(
            lambda ends: solve(*ends, in_lanes(5, self.width), vectors, *problem), pairwise(bounds)
        )
