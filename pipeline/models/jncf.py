"""One network embeds a user's row of ratings, one an item's column, and a third scores the two.

Chen, Cai, Chen and de Rijke, "Joint Neural Collaborative Filtering for Recommender Systems",
ACM TOIS 37(4), 2019. `alpha` weighs the pairwise loss, here BPR, against the pointwise one.
"""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from pydantic import Field

from pipeline.data.interactions import Interactions
from pipeline.models.base import Epoch, Runtime
from pipeline.models.neural.settings import TableModel, Widths


class Jncf(TableModel):
    epochs: int = Field(30, ge=1)
    weight_decay: float = Field(0.05, ge=0)
    dropout: float = Field(0.5, ge=0, lt=1)
    loss: Literal["bpr"] = "bpr"
    negatives: int = Field(5, ge=1, le=10_000)
    hidden: Widths = Field(default_factory=lambda: [256])
    alpha: float = Field(0.7, ge=0, le=1)

    search_space: ClassVar[dict[str, Any]] = {
        "alpha": {"low": 0, "high": 1},
        "learning_rate": {"low": 0.002, "high": 0.02, "log": True},
        "weight_decay": {"low": 0.01, "high": 0.5, "log": True},
        "dropout": {"low": 0.1, "high": 0.7},
    }

    def train(self, events: Interactions, runtime: Runtime) -> Iterator[Epoch]:
        from pipeline.models.neural.joint import JointNetwork
        from pipeline.models.neural.loop import run_epochs

        return run_epochs(lambda: JointNetwork(events, self), events, self, runtime)
