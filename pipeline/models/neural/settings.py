"""The settings of the shared training loop."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from pipeline.data.negatives import Sampling
from pipeline.models.base import Model
from pipeline.strict import refuse

SampledLoss = Literal["sampled-softmax", "bpr", "pointwise"]
Loss = Literal["softmax", "in-batch", SampledLoss]
Widths = Annotated[list[Annotated[int, Field(ge=1, le=4096)]], Field(min_length=1, max_length=8)]


class TorchModel(Model):
    factors: int = Field(64, ge=1, le=4096)
    epochs: int = Field(12, ge=1)
    learning_rate: float = Field(0.01, gt=0)
    weight_decay: float = Field(0.5, ge=0)
    dropout: float = Field(0.15, ge=0, lt=1)
    average_epochs: float = Field(1, ge=0)


class NeuralModel(TorchModel):
    """One that learns to rank."""

    recency: float = Field(0.4, ge=0, le=4)
    loss: Loss = "softmax"
    negatives: int = Field(10, ge=1, le=10_000)
    sampling: Sampling = "uniform"

    @abstractmethod
    def n_batches(self, n_examples: int) -> int: ...


class AttentionModel(NeuralModel):
    heads: int = Field(2, ge=1)

    @model_validator(mode="after")
    def _heads_share_the_factors(self) -> Self:
        if self.factors % self.heads:
            raise refuse(("heads",), f"{self.heads} heads do not divide {self.factors} factors")
        return self


class TableModel(NeuralModel):
    """One whose every batch works through all users and items, as a graph's does."""

    # A count and not a size, so that this work stays linear in the data.
    batches_per_epoch: int = Field(32, ge=1)

    to_save_memory: ClassVar[str] = "lower `factors` or `negatives`, or raise `batches_per_epoch`"

    def n_batches(self, n_examples: int) -> int:
        return min(self.batches_per_epoch, n_examples)
