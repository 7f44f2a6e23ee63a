"""A factorization machine over the user, the item and any context fields.

Rendle, "Factorization Machines", ICDM 2010. Terms without the item cannot change a ranking, which
leaves `(user + context fields) . item + item bias`.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from pipeline.data.context import PREVIOUS_ITEM, history_codes, history_fields, is_history_field
from pipeline.data.interactions import Interactions
from pipeline.errors import RecmillError, unknown
from pipeline.models.base import Epoch, Runtime
from pipeline.models.neural.settings import TableModel
from pipeline.models.scorers.vectors import USER

if TYPE_CHECKING:
    from torch import nn

    from pipeline.models.neural.fields import FieldNetwork, Nodes

_RECENT_WITHOUT_USER = 10


class FactorizationMachine(TableModel):
    user: bool = True
    recent: int | None = Field(None, ge=0, le=200)
    features: bool = False
    context: list[str] | None = None
    jitter: float = Field(0.6, ge=0, le=1)

    search_space: ClassVar[dict[str, Any]] = {
        "learning_rate": {"low": 0.005, "high": 0.03, "log": True},
        "weight_decay": {"low": 0.05, "high": 1.5, "log": True},
        "dropout": {"low": 0, "high": 0.4},
        "recency": {"low": 0, "high": 0.8},
        "jitter": {"low": 0, "high": 0.8},
    }

    def train(self, events: Interactions, runtime: Runtime) -> Iterator[Epoch]:
        from pipeline.models.neural.fields import Nodes
        from pipeline.models.neural.loop import run_epochs

        recent = _RECENT_WITHOUT_USER * (not self.user) if self.recent is None else self.recent
        nodes = Nodes(events, self._fields(events), recent)
        if not nodes.spans:
            raise RecmillError(
                "with no `user`, `recent` items or `context`, nothing is left to fit"
            )

        def network() -> "FieldNetwork":
            options = self.factors, self.dropout, self.jitter, self.features
            return self._network(nodes, self._encoder(nodes), *options)

        return run_epochs(network, events, self, runtime)

    def _network(self, *of_the_fields: Any) -> "FieldNetwork":
        from pipeline.models.neural.fields import FieldNetwork

        return FieldNetwork(*of_the_fields)

    def _encoder(self, nodes: "Nodes") -> "nn.Module":
        """What turns the table of embeddings into the ones that are used."""
        from torch import nn

        return nn.Identity()

    def _fields(self, events: Interactions) -> dict[str, np.ndarray]:
        has_order = events.steps is not None
        usual = [*events.context, *[PREVIOUS_ITEM] * has_order]
        names = usual if self.context is None else self.context
        available = [*events.context, *history_fields(events.about_items.attributes, names)]
        fields = {USER: events.users} if self.user else {}
        for name in names:
            if name not in available:
                raise RecmillError(unknown("context field", name, available))
            if not is_history_field(name):
                fields[name] = events.context[name]
            elif has_order:
                fields[name] = history_codes(name, events.earlier)
            else:
                raise RecmillError(f"the context {name!r} needs events that have an order")
        return fields
