"""SciPy's sparse matrices on a device."""

import warnings

import torch
from scipy import sparse
from torch import Tensor

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")


def on_device(matrix: sparse.csr_array, device: str) -> Tensor:
    matrix = matrix if matrix.has_sorted_indices else matrix.sorted_indices()
    parts = matrix.indptr, matrix.indices, matrix.data
    offsets, columns, values = (torch.tensor(part, device=device) for part in parts)
    return csr(offsets, columns, values, matrix.shape)


def csr(offsets: Tensor, columns: Tensor, values: Tensor, size: tuple[int, ...]) -> Tensor:
    return torch.sparse_csr_tensor(
        offsets, columns, values, size, device=values.device, check_invariants=False
    )


def replace_values(matrix: Tensor, values: Tensor) -> Tensor:
    return csr(matrix.crow_indices(), matrix.col_indices(), values, matrix.shape)
