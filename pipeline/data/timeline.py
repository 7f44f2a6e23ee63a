"""Where a log really ends, although some of its dates lie far in the future."""

import numpy as np

from pipeline.data.events import DAY

# How long a silence may mark the end, where no split says.
WEEK = 7 * DAY


def newest_plausible(times: np.ndarray, window: float = WEEK) -> float:
    """The last time before any far-future dates, judged by the data and not by the clock."""
    times = np.sort(times)
    bounds = np.concatenate([[0], 1 + np.flatnonzero(np.diff(times) > window), [len(times)]])
    return newest_of_stretches(times[bounds[:-1]], times[bounds[1:] - 1], np.diff(bounds), window)


def newest_of_stretches(
    firsts: np.ndarray, lasts: np.ndarray, counts: np.ndarray, window: float
) -> float:
    """The same from stretches of time, in order, that hold no silence longer than `window`."""
    gaps, total = firsts[1:] - lasts[:-1], counts.sum()
    following = total - counts.cumsum()[:-1]
    # The longer the silence, the more events it may cut off.
    limits = {window: 0.001, max(window, 30 * DAY): 0.01, max(window, 3650 * DAY): 0.5}
    stray = [(gaps > gap) & (following <= max(1, share * total)) for gap, share in limits.items()]
    breaks = np.flatnonzero(np.any(stray, axis=0))
    return float(lasts[breaks[0] if len(breaks) else -1])
