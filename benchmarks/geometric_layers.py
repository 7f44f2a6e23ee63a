"""PyTorch Geometric's own layers, which ours are tested and timed against."""

from torch_geometric import inspector
from torch_geometric.nn import GATConv, GCNConv, HeteroConv, LGConv

# Version 2.8 resolves each layer's type hints by a private function of `typing`, whose signature
# changed in Python 3.15. Only TorchScript reads the result.
inspector.eval_type = lambda hint, _namespace: hint

__all__ = ["GATConv", "GCNConv", "HeteroConv", "LGConv"]
