"""Self-attention over a user's last items, trained to name the next at every place.

Kang and McAuley, "Self-Attentive Sequential Recommendation", ICDM 2018, with a softmax loss,
gated attention, a bias for each distance in place of positions, and the time between events.
"""

import math
from collections.abc import Iterator
from typing import Any, ClassVar

from pydantic import Field

from pipeline.data.interactions import Interactions
from pipeline.models.base import Epoch, Need, Runtime
from pipeline.models.neural.settings import AttentionModel

_FEWEST_BATCHES = 16


class SasRec(AttentionModel):
    epochs: int = Field(30, ge=1)
    learning_rate: float = Field(0.005, gt=0)
    weight_decay: float = Field(0.3, ge=0)
    dropout: float = Field(0.2, ge=0, lt=1)
    average_epochs: float = Field(2, ge=0)
    recency: float = Field(0.2, ge=0, le=4)
    length: int = Field(50, ge=1, le=1024)
    blocks: int = Field(2, ge=1, le=16)
    batch_size: int = Field(2048, ge=1)
    time_gaps: bool = True
    features: bool = True
    shuffle_ties: bool = True

    needs: ClassVar[tuple[Need, ...]] = ("order",)
    to_save_memory: ClassVar[str] = "lower `batch_size`, `length` or `factors`"
    search_space: ClassVar[dict[str, Any]] = {
        "learning_rate": {"low": 0.002, "high": 0.01, "log": True},
        "weight_decay": {"low": 0.03, "high": 1, "log": True},
        "dropout": {"low": 0.05, "high": 0.5},
        "recency": {"low": 0, "high": 0.5},
    }

    def n_batches(self, n_examples: int) -> int:
        return max(_FEWEST_BATCHES, math.ceil(n_examples / self.batch_size))

    def train(self, events: Interactions, runtime: Runtime) -> Iterator[Epoch]:
        from pipeline.models.neural.loop import run_epochs
        from pipeline.models.neural.sequence import SequenceNetwork

        return run_epochs(lambda: SequenceNetwork(events, self), events, self, runtime)
