"""What the networks use of PyTorch Geometric. Its layers cannot be built on Python 3.15."""

import warnings

from pipeline.hiding import hidden

# It would take over a second to load this, for two type hints.
with hidden("transformers"), warnings.catch_warnings():
    # Its import scripts a few classes that the networks do not use.
    warnings.filterwarnings("ignore", "`torch.jit.script`", FutureWarning)
    from torch_geometric.nn.conv.gcn_conv import gcn_norm
    from torch_geometric.nn.dense import Linear
    from torch_geometric.nn.inits import glorot
    from torch_geometric.utils import (
        add_self_loops,
        from_scipy_sparse_matrix,
        softmax,
        sort_edge_index,
        to_undirected,
    )

__all__ = [
    "Linear",
    "add_self_loops",
    "from_scipy_sparse_matrix",
    "gcn_norm",
    "glorot",
    "softmax",
    "sort_edge_index",
    "to_undirected",
]
