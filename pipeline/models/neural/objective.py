"""What a batch of events is compared against: the whole catalogue, or freshly drawn negatives."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional as F  # noqa: N812

from pipeline.data.interactions import Interactions
from pipeline.data.negatives import NONE_LEFT, NegativeSampler
from pipeline.models.base import Runtime
from pipeline.models.neural import losses
from pipeline.models.neural.batches import Batch, expand_ranges, gathered, sample_systematically
from pipeline.models.neural.devices import needs_static_shapes, sent
from pipeline.models.neural.settings import NeuralModel

_SAMPLED_LOSSES = {
    "pointwise": losses.pointwise,
    "bpr": losses.bpr,
    "sampled-softmax": losses.sampled_softmax,
}
# Sampling weights are fixed-point numbers with this mean.
_MEAN_WEIGHT = 1 << 20
# Each distinct capacity costs a graph capture, and masking this many logits costs microseconds.
_MIN_MASK_CAPACITY = 1 << 19


class Objective:
    def __init__(
        self, events: Interactions, settings: NeuralModel, runtime: Runtime, device: torch.device
    ) -> None:
        self._settings = settings
        self._device = device
        self._item_count = events.n_items
        self.users = sent(events.users, device).long()
        self.items = sent(events.items, device).long()

        examples, weights = events.examples(runtime.repeats, settings.recency)
        self.example_count = len(examples)
        # How often to draw each event: 0 for one that is no example.
        self.sampling_weights = torch.zeros_like(self.items)
        scaled = sent(weights, device) * (_MEAN_WEIGHT / weights.mean())
        self.sampling_weights[sent(examples, device)] = scaled.round().long().clamp_min(1)
        totals = self.items.new_zeros(events.n_items).index_add(
            0, self.items, self.sampling_weights
        )
        self._item_frequencies = totals.double() / totals.sum()

        # Without repeats, an item that a user has had is no negative.
        self._masks_logits = not runtime.repeats and settings.loss not in _SAMPLED_LOSSES
        shape = events.n_users, events.n_items
        self._excluded = sparse.csr_array(shape) if runtime.repeats else events.matrix
        self._excluded_items = sent(self._excluded.indices, device)
        self._excluded_offsets = sent(self._excluded.indptr, device).long()
        self._excluded_counts = self._excluded_offsets.diff()

        self._negative_weights = torch.ones_like(totals)
        if settings.sampling == "popularity":
            self._negative_weights = self.items.bincount(minlength=events.n_items).clamp_min(1)

    @cached_property
    def _sampler(self) -> NegativeSampler:
        sampler = NegativeSampler(self._excluded, self._negative_weights.numpy(force=True))
        return sampler.moved(torch, partial(sent, device=self._device))

    def sample_events(self, batch_count: int) -> Tensor:
        """Draw an epoch, as batches by events. Newer and weightier events are drawn more often."""
        count = -(-self.example_count // batch_count) * batch_count
        cumulative = self.sampling_weights.cumsum(0)
        (events,) = sample_systematically(cumulative, F.pad(cumulative[-1:], (1, 0)), count)
        shuffled = events[torch.randperm(count, device=self._device)]
        return shuffled.view(batch_count, -1).sort().values

    def make_batches(self, events: Tensor, *inputs: Tensor) -> Iterator[Batch]:
        """Yield a batch for each row of `events`, with the same row of each of `inputs`."""
        for index, capacity in enumerate(self._get_mask_capacities(events)):
            yield Batch(events[index], tuple(tensor[index] for tensor in inputs), capacity)

    def __call__(self, batch: Batch, queries: Tensor, items: Tensor, bias: Tensor) -> Tensor:
        """The mean loss of the batch's events, whose scores are `queries . items + bias`."""
        if self._settings.loss in _SAMPLED_LOSSES:
            return self.of_pairs(batch, lambda candidates: dot(queries, items, bias, candidates))
        users, targets = self.users[batch.events], self.items[batch.events]
        item_columns = None
        if self._settings.loss == "in-batch":
            candidates, item_columns, correction = self._select_in_batch_items(targets)
            items, bias = gathered(items, candidates), gathered(bias, candidates) + correction
            targets = item_columns[targets]

        def get_masked_cells(chunk: slice) -> tuple[Tensor, Tensor]:
            ranges = self._excluded_offsets[users[chunk]], self._excluded_counts[users[chunk]]
            rows, indices = expand_ranges(*ranges, batch.mask_capacity)
            columns = self._excluded_items.index_select(0, indices)
            if item_columns is not None:
                # An item without a column masks the row's target instead, which has no effect.
                columns = item_columns.index_select(0, columns)
                columns = columns.where(columns >= 0, targets[chunk].index_select(0, rows))
            return rows, columns

        mask = get_masked_cells if self._masks_logits else None
        return losses.softmax(queries, items, bias, targets, mask) / len(targets)

    def of_pairs(self, batch: Batch, score: Callable[[Tensor], Tensor]) -> Tensor:
        """The mean sampled loss, where `score` scores a row of item codes for each event."""
        loss = _SAMPLED_LOSSES[self._settings.loss]
        return loss(*self.sampled_scores(batch, score)) / len(batch.events)

    def sampled_scores(
        self, batch: Batch, score: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Each event's own score, and those of its fresh negatives: -inf for one that is none."""
        users, targets = self.users[batch.events], self.items[batch.events, None]
        count = self._settings.negatives
        quantiles = torch.rand(len(users), count, dtype=torch.float64, device=self._device)
        drawn = self._sampler.draw(users, quantiles)
        scores = score(torch.cat([targets, drawn.clip(0)], dim=1))
        negatives = scores[:, 1:].masked_fill((drawn == NONE_LEFT) | (drawn == targets), -torch.inf)
        if self._settings.loss == "sampled-softmax":
            free = self._sampler.free[users, None].clip(1)
            negatives = negatives - (count * self._negative_weights[drawn] / free).log()
        return scores[:, 0], negatives

    def _select_in_batch_items(self, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each column's item, each item's column or -1, and each column's logit offset."""
        is_target = targets.new_zeros(self._item_count).index_fill_(0, targets, 1)
        item_columns = is_target.cumsum(0) * is_target - 1
        distinct_count = is_target.sum()
        width = self._get_width(len(targets))
        width = width if needs_static_shapes(self._device) else int(distinct_count)
        candidates = targets.new_zeros(width).scatter_(0, item_columns[targets], targets)
        # Yi et al., RecSys 2019: each is as much less likely as it is likelier to be there.
        probabilities = -torch.expm1(-len(targets) * self._item_frequencies[candidates])
        is_padding = torch.arange(width, device=self._device) >= distinct_count
        correction = (-probabilities.log().float()).masked_fill(is_padding, -torch.inf)
        return candidates, item_columns, correction

    def _get_width(self, batch_size: int) -> int:
        """The most columns that a batch's softmax can have."""
        is_in_batch = self._settings.loss == "in-batch"
        return min(batch_size, self._item_count) if is_in_batch else self._item_count

    def _get_mask_capacities(self, events: Tensor) -> list[int] | list[None]:
        batch_count, batch_size = events.shape
        if not (self._masks_logits and needs_static_shapes(self._device)):
            return [None] * batch_count
        height = min(batch_size, losses.get_chunk_height(self._get_width(batch_size), self._device))
        counts = F.pad(self._excluded_counts[self.users[events]], (0, -batch_size % height))
        maximums = counts.view(batch_count, -1, height).sum(dim=2).amax(dim=1).tolist()
        return [max(_MIN_MASK_CAPACITY, 1 << (count - 1).bit_length()) for count in maximums]


def dot(queries: Tensor, items: Tensor, bias: Tensor, candidates: Tensor) -> Tensor:
    return (gathered(items, candidates) * queries[:, None]).sum(dim=2) + gathered(bias, candidates)
