"""Batches as tensors on the training device, and the index arithmetic that builds them there."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """All that differs between two training steps, random numbers aside."""

    # The indices of the events to predict.
    events: Tensor
    inputs: tuple[Tensor, ...] = ()
    # An upper bound on the masked logits in a chunk of the softmax, if shapes must be static.
    mask_capacity: int | None = None

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return self.events, *self.inputs


def sample_systematically(cumulative_weights: Tensor, bounds: Tensor, count: int) -> Tensor:
    """Draw `count` indices, in proportion to their weights, between each two adjacent `bounds`.

    Weights and `bounds` are integers, so that rounding never selects an index of weight 0.
    """
    starts, totals = bounds[:-1, None], bounds.diff()[:, None]
    offsets = torch.rand_like(starts, dtype=torch.float64)
    points = (torch.arange(count, device=starts.device) + offsets) * (totals.double() / count)
    return torch.searchsorted(
        cumulative_weights, starts + points.long().minimum(totals - 1), right=True
    )


def expand_ranges(
    starts: Tensor, lengths: Tensor, capacity: int | None = None
) -> tuple[Tensor, Tensor]:
    """Return the range number and the value of each element of `range(start, start + length)`.

    With `capacity`, ranges repeat their last element until there are that many, so the result's
    shape does not depend on `lengths`. No range may then be empty.
    """
    counts = lengths
    if capacity is not None:
        spare = capacity - lengths.sum() + torch.arange(len(lengths), device=lengths.device)
        counts = lengths + spare // len(lengths)
    ranges = torch.repeat_interleave(counts, output_size=capacity)
    values = (starts + counts - counts.cumsum(0)).index_select(0, ranges)
    values += torch.arange(len(ranges), device=ranges.device)
    if capacity is not None:
        values.clamp_max_((starts + lengths - 1).index_select(0, ranges))
    return ranges, values


def gathered(table: Tensor, codes: Tensor) -> Tensor:
    """`table[codes]`, with a gradient that is the same on every run."""
    return table.index_select(0, codes.flatten()).view(*codes.shape, *table.shape[1:])
