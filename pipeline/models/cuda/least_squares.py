"""ALS's half-step for all rows at once: the steps of `kernels/gradients.py`, as sparse products."""

import numpy as np
import torch
from torch import Tensor

from pipeline.data.interactions import Interactions
from pipeline.models.cuda.matrices import replace_values
from pipeline.models.scorers.vectors import Confidence


def make_torch_sides(
    events: Interactions, confidence: Confidence, steps: int, device: str
) -> tuple["TorchSide", "TorchSide"]:
    """Return the users' side and the items'. Sorting the events would take the host longest."""
    pairs = torch.stack([torch.tensor(ids, device=device) for ids in (events.users, events.items)])
    weights = torch.tensor(confidence.clip_weights(events.weights), device=device).float()
    shape = events.n_users, events.n_items
    totals = torch.sparse_coo_tensor(
        pairs, weights.expand(len(events)), shape, check_invariants=False
    )
    by_user, by_item = (
        replace_values(matrix, confidence.alpha * torch.log2(1 + matrix.values()))
        for matrix in (totals.to_sparse_csr(), totals.t().to_sparse_csr())
    )
    return (
        TorchSide(by_user, by_item, confidence, steps),
        TorchSide(by_item, by_user, confidence, steps),
    )


class TorchSide:
    def __init__(
        self, extra: Tensor, transposed: Tensor, confidence: Confidence, steps: int
    ) -> None:
        self._extra = extra
        self._transposed = transposed
        self._steps = steps
        lengths = extra.crow_indices().diff()
        means = torch.segment_reduce(extra.values(), "sum", lengths=lengths) / extra.shape[1]
        penalties = confidence.compute_penalties(self.array(means), self.array(lengths))
        self._penalties = self.held(penalties[:, None])

    def held(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self._extra.device)

    def array(self, vectors: Tensor) -> np.ndarray:
        return vectors.numpy(force=True)

    def copy(self, vectors: Tensor) -> Tensor:
        return vectors.clone()

    def multiply_by_cooccurrences(self, vectors: np.ndarray) -> np.ndarray:
        ones = torch.ones_like(self._extra.values())
        by_row = replace_values(self._extra, ones) @ self.held(vectors)
        return self.array(replace_values(self._transposed, ones) @ by_row)

    def improve(self, vectors: Tensor, fixed: Tensor) -> None:
        shared, basis = torch.linalg.eigh(fixed.T @ fixed)
        for side in (vectors, fixed):
            side.copy_(side @ basis)
        cells, extra, diagonal = self._extra, self._extra.values(), shared.clip(0) + self._penalties

        def image_of(rows: Tensor, pulls: Tensor | float = 0) -> Tensor:
            products = torch.sparse.sampled_addmm(cells, rows, fixed.T, beta=0).values()
            return diagonal * rows + replace_values(cells, extra * products - pulls) @ fixed

        residual = -image_of(vectors, 1 + extra)
        size = _dots(residual, direction := residual / diagonal)
        for _ in range(self._steps):
            # A row that is solved already would divide 0 by 0.
            unsolved, image = size >= 1e-20, image_of(direction)
            length = torch.where(unsolved, size / _dots(direction, image), 0)
            vectors += length * direction
            residual -= length * image
            before, size = size, _dots(residual, scaled := residual / diagonal)
            direction = scaled + torch.where(unsolved, size / before, 0) * direction


def _dots(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(dim=1, keepdim=True)
