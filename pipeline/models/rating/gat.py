"""Graph attention over users and items, whose edges carry ratings, and a decoder for pairs.

Veličković et al., "Graph Attention Networks", ICLR 2018, on the task of van den Berg et al., "Graph
Convolutional Matrix Completion", 2017.
"""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from pipeline.data.interactions import Interactions
from pipeline.models.base import Runtime
from pipeline.models.neural.settings import TorchModel, Widths
from pipeline.models.rating.base import Estimate, RatingModel
from pipeline.models.scorers.rated import Biases
from pipeline.strict import refuse


class GatRating(RatingModel, TorchModel):
    factors: int = Field(32, ge=1, le=1024)
    epochs: int = Field(60, ge=1)
    learning_rate: float = Field(0.005, gt=0)
    weight_decay: float = Field(0.7, ge=0)
    dropout: float = Field(0.4, ge=0, lt=1)
    edge_dropout: float = Field(0.3, ge=0, lt=1)
    average_epochs: float = Field(5, ge=0)
    batches_per_epoch: int = Field(10, ge=2)
    heads: int = Field(2, ge=2, le=16)
    decoder: Literal["mlp", "cosine"] = "mlp"
    hidden: Widths = Field(default_factory=lambda: [64, 16])

    generalises: ClassVar[bool] = True
    to_save_memory: ClassVar[str] = "lower `factors` or `heads`"
    search_space: ClassVar[dict[str, Any]] = {
        "learning_rate": {"low": 0.002, "high": 0.015, "log": True},
        "weight_decay": {"low": 0.1, "high": 2, "log": True},
        "dropout": {"low": 0.1, "high": 0.6},
    }

    @model_validator(mode="after")
    def _heads_come_in_pairs(self) -> Self:
        if self.heads % 2:
            raise refuse(("heads",), "give an even number: half of the heads read the ratings")
        return self

    def estimates(
        self, events: Interactions, baseline: Biases, runtime: Runtime
    ) -> Iterator[Estimate]:
        from pipeline.models.neural.loop import optimized
        from pipeline.models.neural.rating_graph import RatingNetwork

        for epoch in optimized(
            lambda: RatingNetwork(events, self),
            lambda network: network.make_batches(self.batches_per_epoch),
            RatingNetwork.compute_loss,
            self.batches_per_epoch,
            self,
            runtime,
        ):
            yield Estimate(epoch.scorer, epoch.loss)
