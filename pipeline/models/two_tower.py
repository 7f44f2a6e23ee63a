"""A tower for users and one for items, over ids, metadata and histories, with in-batch negatives.

Yi et al., "Sampling-Bias-Corrected Neural Modeling for Large Corpus Item Recommendations",
RecSys 2019.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

from pydantic import Field

from pipeline.data.interactions import Interactions
from pipeline.models.base import Epoch, Need, Runtime
from pipeline.models.neural.settings import Loss, TableModel


class TwoTower(TableModel):
    learning_rate: float = Field(0.03, gt=0)
    weight_decay: float = Field(0.1, ge=0)
    loss: Loss = "in-batch"
    encoder: str | None = Field(None, min_length=1)
    temperature: float = Field(0.15, gt=0)
    history: float = Field(3, ge=0)
    id_dropout: float = Field(0.1, ge=0, le=1)
    rating_weight: float = Field(0, ge=0)

    search_space: ClassVar[dict[str, Any]] = {
        "learning_rate": {"low": 0.01, "high": 0.1, "log": True},
        "weight_decay": {"low": 0.02, "high": 0.5, "log": True},
        "dropout": {"low": 0, "high": 0.5},
        "temperature": {"low": 0.05, "high": 0.3, "log": True},
        "id_dropout": {"low": 0, "high": 0.5},
    }

    def wants(self) -> tuple[Need, ...]:
        needs: dict[Need, object] = {"text": self.encoder, "ratings": self.rating_weight}
        return tuple(need for need in needs if needs[need])

    def train(self, events: Interactions, runtime: Runtime) -> Iterator[Epoch]:
        from pipeline.models.neural.loop import run_epochs
        from pipeline.models.neural.towers import TowerNetwork

        return run_epochs(lambda: TowerNetwork(events, self, runtime), events, self, runtime)
