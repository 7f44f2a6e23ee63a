"""The factorization machine, with embeddings from one graph convolution.

Duran et al., "Graph Convolutional Embeddings for Recommender Systems", IEEE Access 9, 2021.
"""

from typing import TYPE_CHECKING

from pipeline.models.fm import FactorizationMachine

if TYPE_CHECKING:
    from torch import nn

    from pipeline.models.neural.fields import Nodes


class GcnFactorizationMachine(FactorizationMachine):
    def _encoder(self, nodes: "Nodes") -> "nn.Module":
        from pipeline.models.neural.convolution import GraphConvolution

        return GraphConvolution(nodes.graph(), self.factors)
