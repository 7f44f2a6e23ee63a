"""In-process timing, which runs both in recmill's environment and in a peer's."""

import statistics
import time
from collections.abc import Callable


def measure_median_microseconds(recommend: Callable[[int], object], user_count: int) -> float:
    """Call `recommend` once for every third user id below `user_count`."""
    seconds = []
    for user in range(1, user_count, 3):
        start = time.perf_counter()
        recommend(user)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds) * 1e6
