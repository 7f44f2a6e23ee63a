"""A factorization of users by items, with embeddings averaged over steps along the graph of events.

He et al., "LightGCN: Simplifying and Powering Graph Convolution Network for Recommendation",
SIGIR 2020.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

from pydantic import Field

from pipeline.data.interactions import Interactions
from pipeline.models.base import Epoch, Runtime
from pipeline.models.neural.settings import Loss, TableModel
from pipeline.models.scorers.vectors import USER


class LightGcn(TableModel):
    epochs: int = Field(20, ge=1)
    layers: int = Field(3, ge=1, le=8)
    learning_rate: float = Field(0.05, gt=0)
    weight_decay: float = Field(0.05, ge=0)
    dropout: float = Field(0.05, ge=0, lt=1)
    loss: Loss = "in-batch"
    negatives: int = Field(5, ge=1, le=10_000)

    search_space: ClassVar[dict[str, Any]] = {
        "layers": {"low": 1, "high": 4},
        "learning_rate": {"low": 0.01, "high": 0.1, "log": True},
        "weight_decay": {"low": 0.005, "high": 0.5, "log": True},
        "recency": {"low": 0, "high": 0.8},
    }

    def train(self, events: Interactions, runtime: Runtime) -> Iterator[Epoch]:
        from pipeline.models.neural.fields import FieldNetwork, Nodes
        from pipeline.models.neural.loop import run_epochs
        from pipeline.models.neural.smoothing import Smoothing

        nodes = Nodes(events, {USER: events.users})

        def network() -> FieldNetwork:
            smoothing = Smoothing(nodes.graph(), self.layers)
            return FieldNetwork(nodes, smoothing, self.factors, self.dropout)

        return run_epochs(network, events, self, runtime)
