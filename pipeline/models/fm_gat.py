"""The factorization machine, with embeddings from one layer of multi-head graph attention.

Veličković et al., "Graph Attention Networks", ICLR 2018, over the graph of `fm_gcn.py`.
"""

from typing import TYPE_CHECKING

from pipeline.models.fm import FactorizationMachine
from pipeline.models.neural.settings import AttentionModel

if TYPE_CHECKING:
    from torch import nn

    from pipeline.models.neural.fields import Nodes


class GatFactorizationMachine(FactorizationMachine, AttentionModel):
    def _encoder(self, nodes: "Nodes") -> "nn.Module":
        from pipeline.models.neural.attention import GraphAttention

        return GraphAttention(nodes.graph(), self.factors, self.heads)
