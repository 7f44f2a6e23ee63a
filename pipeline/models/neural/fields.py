"""The network of a factorization machine: one embedding for each value of each field."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional as F  # noqa: N812

from pipeline.data.context import PLAY_COUNT, PREVIOUS_ITEM, PREVIOUS_ITEMS, is_history_field
from pipeline.data.events import CATEGORY
from pipeline.data.interactions import Interactions
from pipeline.models.neural.batches import Batch, gathered
from pipeline.models.neural.histories import HistorySampler
from pipeline.models.neural.layers import Dropout, FeatureVectors, as_array
from pipeline.models.neural.loop import Network
from pipeline.models.neural.objective import Objective
from pipeline.models.scorers.vectors import RECENT, USER, Vectors

_WHOLE_HISTORY = 2**31


class Nodes:
    """Numbers the items, then every field's values, in one range."""

    def __init__(
        self, events: Interactions, fields: dict[str, np.ndarray], recent: int = 0
    ) -> None:
        self.events, self.recent = events, recent
        self.n_items = self.count = events.n_items
        self.spans: dict[str, slice] = {}
        # For a field that is an attribute of the previous item, each item's value of it.
        self.attributes: dict[str, np.ndarray] = {}
        self.of_events = np.empty((len(events), len(fields)), np.int64)
        for column, (name, codes) in enumerate(fields.items()):
            size = events.n_users if name == USER else int(codes.max()) + 1
            if name.startswith(PREVIOUS_ITEMS):
                cells = events.about_items.by_code[CATEGORY + name.removeprefix(PREVIOUS_ITEMS)]
                values = self.attributes[name] = cells[: self.n_items].factorize(sort=True)[0]
                codes, size = np.where(codes < 0, -1, values[codes]), int(values.max()) + 1
            elif is_history_field(name) and name != PLAY_COUNT:
                size = events.n_items
            self.of_events[:, column] = np.where(codes < 0, -1, codes + self.count)
            self._add(name, size)
        if recent:
            self._add(RECENT, self.n_items)

    def graph(self) -> sparse.coo_array:
        """The symmetric graph that links all the nodes of each event, recent items aside."""
        pairs = combinations([self.events.items, *self.of_events.T], 2)
        ends = np.hstack([np.empty((2, 0), np.int64), *pairs])
        ends = ends[:, (ends >= 0).all(axis=0)]
        linked = sparse.csr_array((np.ones(ends.shape[1], bool), ends), shape=(self.count,) * 2)
        return (linked + linked.T).tocoo()

    def features(self) -> sparse.csr_array:
        """Nodes by features: an item's in each of the parts that it plays, and a user's."""
        items = self.events.about_items.features[: self.n_items]
        parts = [items]
        for name, span in self.spans.items():
            is_item = is_history_field(name) and name not in (PLAY_COUNT, *self.attributes)
            if name == USER:
                parts.append(self.events.about_users.features[: self.events.n_users])
            elif is_item or name == RECENT:
                parts.append(items)
            else:
                parts.append(sparse.csr_array((span.stop - span.start, 0), dtype=np.float32))
        return sparse.block_diag(parts, format="csr")

    def _add(self, name: str, size: int) -> None:
        self.spans[name] = slice(self.count, self.count + size)
        self.count += size


class FieldNetwork(Network):
    def __init__(
        self,
        nodes: Nodes,
        encoder: nn.Module,
        factors: int,
        dropout: float,
        jitter: float = 0,
        features: bool = False,
    ) -> None:
        super().__init__()
        self.nodes, self.jitter = nodes, jitter
        self.event_nodes = nn.Buffer(torch.tensor(nodes.of_events))
        if nodes.recent or PREVIOUS_ITEM in nodes.spans:
            self.histories = HistorySampler(nodes.events)
        self.table = nn.Parameter(0.01 * torch.randn(nodes.count, factors))
        self.item_bias = nn.Parameter(torch.zeros(nodes.n_items))
        self.features = FeatureVectors(nodes.features(), factors) if features else None
        self.encoder, self.dropout = encoder, Dropout(dropout)

    def make_batches(self, objective: Objective, batch_count: int) -> Iterable[Batch]:
        self._jitter(objective.items)
        return super().make_batches(objective, batch_count)

    def compute_loss(self, objective: Objective, batch: Batch) -> Tensor:
        embeddings = self._embeddings()
        fields = self.dropout(self._fields(embeddings, batch.events, objective.items))
        return self.loss(objective, batch, fields, self.dropout(embeddings[: self.nodes.n_items]))

    def loss(self, objective: Objective, batch: Batch, fields: Tensor, items: Tensor) -> Tensor:
        """`fields` is events by fields by factors."""
        return objective(batch, fields.sum(dim=1), items, self.item_bias)

    def export(self) -> Vectors:
        nodes, embeddings = self.nodes, as_array(self._embeddings())
        fields = {name: embeddings[span] for name, span in nodes.spans.items()}
        for name, values in nodes.attributes.items():
            # By item, so that scoring needs no metadata. The added row is for items with no value.
            fields[name] = np.pad(fields[name], ((0, 1), (0, 0)))[values]
        n_recent = _WHOLE_HISTORY if nodes.events.steps is None else nodes.recent
        return Vectors(fields, embeddings[: nodes.n_items], as_array(self.item_bias), n_recent)

    def _embeddings(self) -> Tensor:
        return self.encoder(self.table if self.features is None else self.table + self.features())

    def _fields(self, embeddings: Tensor, events: Tensor, event_items: Tensor) -> Tensor:
        nodes = self.event_nodes[events]
        fields = gathered(embeddings, nodes.clip(0)) * (nodes >= 0)[..., None]
        if not self.nodes.recent:
            return fields
        recent = self.histories.sample_recent_events(events, self.nodes.recent)
        is_present = recent >= 0
        mean = F.embedding_bag(
            event_items[recent],
            embeddings[self.nodes.spans[RECENT]],
            mode="sum",
            per_sample_weights=is_present / is_present.sum(dim=1, keepdim=True).clip(1),
        )
        return torch.cat([fields, mean[:, None]], dim=1)

    def _jitter(self, event_items: Tensor) -> None:
        """Swap some previous items for ones close by: the exact order of a log is partly chance."""
        spans = self.nodes.spans
        if PREVIOUS_ITEM in spans:
            previous = self.histories.get_previous_events()
            is_swapped = torch.rand_like(previous, dtype=torch.float32) < self.jitter
            nearby = self.histories.sample_nearby_events()
            events = nearby.where(is_swapped & (previous >= 0), previous)
            nodes = (event_items[events] + spans[PREVIOUS_ITEM].start).where(events >= 0, -1)
            self.event_nodes[:, list(spans).index(PREVIOUS_ITEM)] = nodes
