"""The most popular items: the baseline, and the answer when nothing is known about a visitor."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from pipeline.data.events import DAY
from pipeline.data.interactions import Interactions
from pipeline.data.timeline import newest_plausible
from pipeline.models.base import Epoch, Model, Runtime
from pipeline.models.scorers.counts import ItemScores

_HALF_LIVES = [None, 365, 90, 30, 7, 2]
# `auto` is judged on this share of the events, the newest, if they are enough to go by.
_JUDGED_SHARE, _FEWEST_JUDGED, _JUDGED_PLACES = 0.05, 100, 50


class Popularity(Model):
    """Counts an item's users, or its events where repeats may be shown, plus guests' events."""

    half_life: Annotated[float, Field(gt=0)] | Literal["auto"] | None = None

    search_space: ClassVar[dict[str, Any]] = {"half_life": {"choices": _HALF_LIVES}}

    def train(self, events: Interactions, runtime: Runtime) -> Iterator[Epoch]:
        yield Epoch(ItemScores(self.counts(events, runtime.repeats)))

    def counts(self, events: Interactions, repeats: bool) -> np.ndarray:
        if self.half_life is None or events.times is None:
            counted = events.items if repeats else events.matrix.indices, events.guests.items
            return _counts(np.concatenate(counted), None, events.n_items)
        items, times = dated(events, repeats)
        days = ages(times, newest_plausible(times))
        half_life = foresees_best(items, days) if self.half_life == "auto" else self.half_life
        return faded_counts(items, days, half_life, events.n_items)


def dated(events: Interactions, repeats: bool) -> tuple[np.ndarray, np.ndarray]:
    """The item and the time of each event that counts."""
    assert events.times is not None
    assert events.guests.times is not None
    rows = slice(None) if repeats else events.first_occurrences()
    items = np.concatenate([events.items[rows], events.guests.items])
    return items, np.concatenate([events.times[rows], events.guests.times])


def ages(times: np.ndarray, newest: float) -> np.ndarray:
    days = (newest - times) / DAY
    # A date far in the future says nothing of how new an event is.
    return np.where(days < 0, max(0, np.median(days)), days)


def faded_counts(
    items: np.ndarray, days: np.ndarray, half_life: float | None, size: int
) -> np.ndarray:
    # No event fades to nothing, so that old items stay in order.
    weights = None if half_life is None else np.exp2(days / -half_life).clip(1e-9)
    return _counts(items, weights, size)


def _counts(items: np.ndarray, weights: np.ndarray | None, size: int) -> np.ndarray:
    return np.bincount(items, weights, size).astype(np.float32)


def foresees_best(items: np.ndarray, days: np.ndarray) -> float | None:
    """The half-life whose list, made before the newest events, holds the most of them, highest."""
    cut, size = np.quantile(days, _JUDGED_SHARE), items.max() + 1
    older = days > cut
    if np.count_nonzero(~older) < _FEWEST_JUDGED:
        return None
    newest, items, days = (
        np.bincount(items[~older], minlength=size),
        items[older],
        days[older] - cut,
    )

    def gain(half_life: float | None) -> float:
        counts = faded_counts(items, days, half_life, size)
        listed = np.argsort(-counts, kind="stable")[:_JUDGED_PLACES]
        return float((newest[listed] / np.log2(2 + np.arange(len(listed)))).sum())

    return max(_HALF_LIVES, key=gain)
