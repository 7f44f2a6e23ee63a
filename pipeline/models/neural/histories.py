"""Finding, on the training device, the events around each event in its user's history."""

from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional as F  # noqa: N812

from pipeline.data.interactions import Interactions
from pipeline.data.sorting import changes


class HistorySampler(nn.Module):
    """Methods return event indices, in which -1 means none."""

    def __init__(self, events: Interactions) -> None:
        super().__init__()
        self.has_order = events.steps is not None
        basket_keys = [] if events.steps is None else [events.steps]
        self.is_new_user = nn.Buffer(torch.from_numpy(changes(events.users)))
        self.is_new_basket = nn.Buffer(torch.from_numpy(changes(events.users, *basket_keys)))

    def get_previous_events(self) -> Tensor:
        """For each event, the last one before its basket."""
        basket_starts, _ = self._basket_bounds
        return (basket_starts - 1).where(basket_starts > self._user_bounds[0], -1)

    def sample_nearby_events(self) -> Tensor:
        """For each event, one from a few positions before or after its basket."""
        user_starts, user_ends = self._user_bounds
        basket_starts, basket_ends = self._basket_bounds
        distances = torch.empty_like(basket_starts).geometric_(0.5)
        earlier = (basket_starts - 1 - distances).maximum(user_starts)
        later = basket_ends - 1 + distances
        is_forward = (torch.rand_like(later, dtype=torch.float32) < 0.5) & (later < user_ends)
        return later.where(is_forward, earlier.where(basket_starts > user_starts, -1))

    def sample_recent_events(self, events: Tensor, count: int) -> Tensor:
        """Up to `count` for each of `events`: the last before it or, with no order, others."""
        starts, ends = (bounds[events, None] for bounds in self._user_bounds)
        ranks = torch.arange(count, device=events.device)
        if self.has_order:
            basket_starts = self._basket_bounds[0][events, None]
            recent, available = basket_starts - 1 - ranks, basket_starts - starts
        else:
            available = ends - starts - 1
            quantiles = torch.rand(len(events), count, dtype=torch.float64, device=events.device)
            shifts = 1 + (quantiles * available).long()
            recent = starts + (events[:, None] - starts + shifts) % (available + 1)
        # A visitor may name just one thing, so half the events get a shorter list than they have.
        limits = torch.randint_like(starts, 1, 2 * count + 1)
        return recent.where(ranks < available.minimum(limits), -1)

    # These are computed on first use, once the buffers are on the device.
    @cached_property
    def _user_bounds(self) -> tuple[Tensor, Tensor]:
        return _get_run_bounds(self.is_new_user)

    @cached_property
    def _basket_bounds(self) -> tuple[Tensor, Tensor]:
        return _get_run_bounds(self.is_new_basket)


def _get_run_bounds(is_run_start: Tensor) -> tuple[Tensor, Tensor]:
    """Return the start and the end of the run that each element is in."""
    bounds = F.pad(is_run_start.nonzero().flatten(), (0, 1), value=len(is_run_start))
    runs = is_run_start.cumsum(0)
    return bounds[runs - 1], bounds[runs]
