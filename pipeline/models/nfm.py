"""The factorization machine, plus a network over the pooled products of every two fields.

He and Chua, "Neural Factorization Machines for Sparse Predictive Analytics", SIGIR 2017.
"""

from typing import TYPE_CHECKING, Any

from pydantic import Field

from pipeline.models.fm import FactorizationMachine
from pipeline.models.neural.settings import SampledLoss, Widths

if TYPE_CHECKING:
    from pipeline.models.neural.fields import FieldNetwork


class NeuralFactorizationMachine(FactorizationMachine):
    loss: SampledLoss = "sampled-softmax"
    negatives: int = Field(20, ge=1, le=10_000)
    hidden: Widths = Field(default_factory=lambda: [32])

    def _network(self, *of_the_fields: Any) -> "FieldNetwork":
        from pipeline.models.neural.crossed import CrossedNetwork

        return CrossedNetwork(self.hidden, *of_the_fields)
