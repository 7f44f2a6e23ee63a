"""EASE's inverse."""

import numpy as np
import torch
from scipy import sparse

from pipeline.models.cuda.matrices import on_device

_BLOCK_CELLS = 1 << 27


def inverse_gram(matrix: sparse.csr_array, l2: float, device: str) -> np.ndarray | None:
    """In float32: bfloat16 cannot even count to 300."""
    n_users, n_items = matrix.shape
    gram, height = torch.zeros(n_items, n_items, device=device), max(1, _BLOCK_CELLS // n_items)
    for start in range(0, n_users, height):
        users = matrix[start : start + height]
        gram += on_device(users.T.tocsr(), device) @ on_device(users, device).to_dense()
    gram.diagonal().add_(l2)
    factor, failed = torch.linalg.cholesky_ex(gram)
    del gram
    # It is symmetric, so whichever of its layouts is by rows will do.
    return None if failed else torch.cholesky_inverse(factor).T.contiguous().numpy(force=True)
