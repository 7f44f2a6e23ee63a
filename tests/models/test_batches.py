"""The index arithmetic that builds batches on the device."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline.data.interactions import Interactions
from pipeline.models.neural.batches import expand_ranges, sample_systematically
from pipeline.models.neural.histories import HistorySampler

ranges = st.lists(st.tuples(st.integers(0, 50), st.integers(1, 6)), min_size=1, max_size=8)
users_and_steps = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 5)), min_size=1).map(sorted)


def make_events(rows, has_order=True):
    users, steps = np.array(rows).T
    return Interactions(users, np.arange(len(rows)), 4, len(rows), steps if has_order else None)


@given(ranges, st.none() | st.integers(0, 30))
def test_expand_ranges_gives_each_element_and_pads_with_no_other(ranges, padding):
    expected = [(row, start + n) for row, (start, size) in enumerate(ranges) for n in range(size)]
    capacity = None if padding is None else len(expected) + padding
    rows, values = expand_ranges(*torch.tensor(ranges).T, capacity)
    assert len(rows) == (capacity or len(expected))
    assert list(dict.fromkeys(zip(rows.tolist(), values.tolist(), strict=True))) == expected


@given(st.lists(st.lists(st.integers(0, 9), min_size=1).filter(any), min_size=1, max_size=4))
def test_sample_systematically_draws_each_group_in_proportion(groups):
    torch.manual_seed(0)
    weights = torch.tensor([weight for group in groups for weight in group])
    bounds = torch.tensor([0, *map(sum, groups)]).cumsum(0)
    drawn = sample_systematically(weights.cumsum(0), bounds, 100)
    expected = [100 * weight / sum(group) for group in groups for weight in group]
    counts = drawn.flatten().bincount(minlength=len(weights))
    assert counts.tolist() == pytest.approx(expected, abs=1)
    assert weights[drawn].all()


@given(users_and_steps)
def test_history_sampler_finds_the_last_event_of_the_previous_basket(rows):
    events = make_events(rows)
    assert HistorySampler(events).get_previous_events().tolist() == events.earlier.last().tolist()


@given(users_and_steps)
def test_history_sampler_draws_nearby_events_from_the_users_other_baskets(rows):
    torch.manual_seed(0)
    events = make_events(rows)
    nearby = HistorySampler(events).sample_nearby_events().numpy()
    is_drawn = nearby >= 0
    assert is_drawn[events.earlier.lengths > 0].all()
    assert (events.users[nearby] == events.users)[is_drawn].all()
    assert (events.steps[nearby] != events.steps)[is_drawn].all()


@given(users_and_steps, st.booleans())
def test_history_sampler_never_gives_away_an_event_as_its_own_context(rows, has_order):
    torch.manual_seed(0)
    events = make_events(rows, has_order)
    recent = HistorySampler(events).sample_recent_events(torch.arange(len(rows)), 3)
    for event, drawn in enumerate(recent.tolist()):
        drawn = [other for other in drawn if other >= 0]
        if has_order:
            allowed = events.earlier[[event]].pairs()[1][::-1].tolist()
            assert drawn == allowed[: len(drawn)]
        else:
            allowed = set(np.flatnonzero(events.users == events.users[event])) - {event}
            assert allowed.issuperset(drawn)
        assert bool(drawn) == bool(allowed)
