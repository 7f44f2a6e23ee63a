"""The trainable form of the transformer, and its batches."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F  # noqa: N812

from pipeline.data.histories import GAP_BANDS, gap_bands, moment_starts
from pipeline.data.interactions import Interactions
from pipeline.data.sorting import changes
from pipeline.models.neural.batches import Batch, expand_ranges, sample_systematically
from pipeline.models.neural.devices import quick_dtype
from pipeline.models.neural.histories import HistorySampler
from pipeline.models.neural.kernels import TorchKernels
from pipeline.models.neural.layers import Dropout, FeatureVectors, as_array
from pipeline.models.neural.loop import Network
from pipeline.models.neural.objective import Objective
from pipeline.models.scorers.sequence import Transformer, encode

if TYPE_CHECKING:
    from pipeline.models.sasrec import SasRec

# A request's history has no times, so the network also learns to do without.
_ROWS_WITHOUT_GAPS = 0.15
_SCALE = 0.02


class SequenceNetwork(Network):
    def __init__(self, events: Interactions, settings: "SasRec") -> None:
        super().__init__()
        self.length = settings.length
        self.reads_times = settings.time_gaps and events.times is not None
        self.gaps = nn.Buffer(torch.from_numpy(gap_bands(events.histories) * self.reads_times))
        is_new_moment = (
            moment_starts(events.histories)
            if settings.shuffle_ties
            else changes(events.users, np.asarray(events.steps))
        )
        self.moments = nn.Buffer(torch.from_numpy(np.cumsum(is_new_moment)))
        self.user_starts = nn.Buffer(torch.tensor(events.histories.starts))
        self.user_lengths = nn.Buffer(torch.tensor(events.histories.lengths))
        self.histories = HistorySampler(events)
        width, blocks, heads = settings.factors, settings.blocks, settings.heads

        def matrices(rows: int, columns: int, gain: float = 1) -> Tensor:
            return gain * rows**-0.5 * torch.randn(blocks, rows, columns)

        slopes = torch.linspace(1.5, 0.5, heads)
        distance = -torch.arange(settings.length).log1p()[:, None] * slopes
        self.layers = nn.ParameterDict(
            {name: matrices(width, width) for name in ("query", "key", "value", "gate")}
            | {
                "mix": matrices(width, width, 0.5),
                "widen": matrices(width, 2 * width),
                "narrow": matrices(2 * width, width, 0.5),
                "gaps": torch.zeros(GAP_BANDS, width),
                "distance": distance.repeat(blocks, 1, 1),
                "gain": torch.ones(width),
            }
        )
        self.items = nn.Parameter(_SCALE * torch.randn(events.n_items, width))
        counts = np.bincount(events.items, minlength=events.n_items) + 1
        self.item_bias = nn.Parameter(torch.tensor(np.log(counts / counts.mean())).float())
        features = events.about_items.features[: events.n_items] if settings.features else None
        self.features = None
        if features is not None and features.nnz:
            self.features = FeatureVectors(features, width, _SCALE)
        self.dropout = Dropout(settings.dropout)

    def undecayed(self) -> list[Tensor]:
        return [self.item_bias, self.layers["distance"], self.layers["gain"]]

    def make_batches(self, objective: Objective, batch_count: int) -> Iterator[Batch]:
        """Each batch predicts equally many events, each from the last token before its basket."""
        tokens = self._pack_events(batch_count)
        batch_count, tokens_per_batch = len(tokens), tokens[0].numel()
        # The event to put at each position: within a basket or a tie, the order is chance.
        order = (self.moments + torch.rand_like(self.moments, dtype=torch.float64) / 2).argsort()
        # Padding, which is -1, lands in the extra last element.
        token_indices = tokens.new_empty(len(order) + 1)
        token_indices[tokens.flatten()] = torch.arange(tokens.numel(), device=tokens.device)

        previous = self.histories.get_previous_events()
        has_history = previous >= 0
        sources, by_source = token_indices[previous[has_history]].sort(stable=True)
        targets = order[has_history][by_source]
        cumulative = F.pad(objective.sampling_weights[targets].cumsum(0), (1, 0))
        first_tokens = torch.arange(batch_count + 1, device=tokens.device) * tokens_per_batch
        bounds = cumulative[torch.searchsorted(sources, first_tokens)]
        batch_size = -(-min(objective.example_count, len(targets)) // batch_count)
        has_targets = bounds.diff() > 0
        drawn = sample_systematically(cumulative[1:], bounds, batch_size)[has_targets]

        tokens = tokens[has_targets]
        keeps_gaps = torch.rand_like(tokens[..., :1], dtype=torch.float32) >= _ROWS_WITHOUT_GAPS
        users = objective.users[tokens].where(tokens >= 0, -1)
        inputs = [objective.items[order[tokens]], self.gaps[tokens] * keeps_gaps, users]
        return objective.make_batches(
            targets[drawn], torch.stack(inputs, dim=1), sources[drawn] % tokens_per_batch
        )

    def compute_loss(self, objective: Objective, batch: Batch) -> Tensor:
        (items, gaps, users), sources = batch.inputs
        dtype, item_vectors = quick_dtype(items.device), self._item_vectors()
        weights = {name: weight.to(dtype) for name, weight in self.layers.items()}
        weights["inputs"] = item_vectors
        states = encode(weights, items, gaps, users, TorchKernels(self.dropout, dtype))
        queries = states.flatten(0, 1).float().index_select(0, sources)
        return objective(batch, queries, item_vectors, self.item_bias)

    def export(self) -> Transformer:
        item_vectors = as_array(self._item_vectors())
        weights = {name: as_array(weight) for name, weight in self.layers.items()}
        weights["inputs"] = item_vectors
        return Transformer(weights, item_vectors, as_array(self.item_bias), self.reads_times)

    def _item_vectors(self) -> Tensor:
        return self.items if self.features is None else self.items + self.features()

    def _pack_events(self, batch_count: int) -> Tensor:
        """Cut all users' events, end to end, into batches of rows of `length`; -1 is padding."""
        device, length = self.user_starts.device, self.length
        users = torch.randperm(len(self.user_starts), device=device)
        _, events = expand_ranges(self.user_starts[users], self.user_lengths[users])
        # The same in every epoch, whatever the offset.
        row_count = (len(events) + length - 2) // length + 1
        offset = int(torch.randint(length, (), device="cpu"))
        rows = F.pad(events, (offset, row_count * length - len(events) - offset), value=-1)
        rows = rows.view(row_count, length)[torch.randperm(row_count, device=device)]
        batch_count = min(batch_count, row_count)
        # Dealt in turn, so that no batch gets more than one row of padding.
        rows = F.pad(rows, (0, 0, 0, -row_count % batch_count), value=-1)
        return rows.view(-1, batch_count, length).transpose(0, 1).contiguous()
