"""Confidence intervals, and the paired test between two models."""

from dataclasses import dataclass

import numpy as np

from pipeline.models.topk import blocks

_Z_95 = 1.959964
_RESAMPLES = 2000
# Fewer could all lean one way by chance more than 5% of the time, which a bootstrap cannot see.
_FEWEST_DIFFERING = 5


def interval(value: float, error: float, least: float = 0, most: float = 1) -> dict[str, float]:
    """A 95% interval, from a standard error, for a score that lies within these bounds."""
    low, high = np.clip([value - _Z_95 * error, value + _Z_95 * error], least, most).tolist()
    return {"value": value, "low": low, "high": high}


def mean_interval(per_user: np.ndarray, least: float = 0, most: float = 1) -> dict[str, float]:
    return summed_interval(len(per_user), per_user.sum(), (per_user**2).sum(), least, most)


def summed_interval(
    count: int, total: float, squares: float, least: float = 0, most: float = 1
) -> dict[str, float]:
    """Of a mean, from the sum of the users' values and of their squares."""
    value = float(total / count)
    variance = max(0, squares - total * value) / max(1, count - 1)
    # One user says nothing of the spread, so the score may be off by all that it is.
    error = np.sqrt(variance / count) if count > 1 else max(1, abs(value))
    return interval(value, float(error), least, most)


def reach_of(owners: np.ndarray, items: np.ndarray, n_items: int) -> tuple[np.ndarray, np.ndarray]:
    """For each item, whether 0, 1 or more (2) users' lists hold it; and that one user, or 0."""
    first, last = np.full(n_items, np.iinfo(np.int64).max), np.full(n_items, -1)
    np.minimum.at(first, items, owners)
    np.maximum.at(last, items, owners)
    return (last >= 0).astype(np.int64) + (first < last), np.where(first == last, last, 0)


def coverage_interval(
    reach: np.ndarray, sole_owners: np.ndarray, n_users: int, catalogue_size: int
) -> dict[str, float]:
    """The share of the catalogue in anyone's list, with a leave-one-user-out jackknife error."""
    # Resampling with replacement would not do: it repeats users, and so always covers less.
    lost = np.unique(sole_owners[reach == 1], return_counts=True)[1] / catalogue_size
    variance = max(0, (lost**2).sum() / n_users - (lost.sum() / n_users) ** 2)
    return interval(np.count_nonzero(reach) / catalogue_size, ((n_users - 1) * variance) ** 0.5)


@dataclass(frozen=True)
class Comparison:
    """A mean difference over users, with a one-sided 95% bound on each side."""

    difference: float
    low: float
    high: float
    users_differing: int

    @property
    def better(self) -> bool:
        return self.low > 0 and self.users_differing >= _FEWEST_DIFFERING

    @property
    def worse(self) -> bool:
        return self.high < 0 and self.users_differing >= _FEWEST_DIFFERING


def paired_bootstrap(first: np.ndarray, second: np.ndarray) -> Comparison:
    """Is `first` better than `second`? Both hold one score for each user, in the same order."""
    differences = np.asarray(first, dtype=np.float64) - second
    values, counts = np.unique(differences, return_counts=True)
    rng = np.random.default_rng(0)
    # Drawing how often each distinct value recurs is resampling users, at a fraction of the cost.
    totals = [
        rng.multinomial(counts.sum(), counts / counts.sum(), block.stop - block.start) @ values
        for block in blocks(_RESAMPLES, len(values))
    ]
    low, high = np.quantile(np.concatenate(totals) / len(differences), [0.05, 0.95])
    return Comparison(
        float(differences.mean()), float(low), float(high), int(np.count_nonzero(differences))
    )
