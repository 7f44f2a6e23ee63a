"""Stochastic gradient descent on BPR's loss, over one cell of a grid of users by items."""

import numba
import numpy as np

from pipeline.models.kernels.lanes import LANES, added, load, prefetch, spread, store, summed

# Draws for one negative. A user who has had nearly all of the items may get none.
_TRIES = 8
# Examples whose negatives are drawn ahead, so that many of their rows are fetched at once.
_AHEAD = 64


@numba.njit(nogil=True, fastmath=True, cache=True, error_model="numpy")
def descend_pairs(
    owners: np.ndarray,
    low: int,
    high: int,
    state: np.uint64,
    offsets: np.ndarray,
    targets: np.ndarray,
    draws: np.ndarray,
    place_of: np.ndarray,
    users: np.ndarray,
    items: np.ndarray,
    bias: np.ndarray,
    rate: np.float32,
    l2: np.float32,
    negatives: int,
    repeats: bool,
) -> float:
    """Moves the vectors of `owners`, and those at the places from `low` to `high` of `items`.

    An example is drawn `draws` times on average. Gives the sum of the chances of a wrong order.
    """
    total, had_by = 0.0, np.full(len(items), -1, np.int32)
    # Each row is a user, an item of theirs, and its negatives.
    queue, queued = np.empty((_AHEAD, 2 + negatives), np.uint32), 0
    own = np.empty(0, np.uint64)
    for user in owners:
        if len(own) <= offsets[user + 1] - offsets[user]:
            own = np.empty(2 * (offsets[user + 1] - offsets[user]) + 1, np.uint64)
        n_own = 0
        for example in range(np.uint64(offsets[user]), np.uint64(offsets[user + 1])):
            place = place_of[targets[example]]
            had_by[place], own[n_own] = -1 if repeats else user, example
            n_own += (low <= place) & (place < high)
        for number in range(n_own):
            example = own[number]
            state, share = _drawn(state)
            for _ in range(int(draws[example] + share)):
                liked, found = place_of[targets[example]], 0
                queue[queued, 0], queue[queued, 1] = user, liked
                for _ in range(_TRIES * negatives):
                    state, share = _drawn(state)
                    queue[queued, 2 + found] = rival = np.uint32(low + share * (high - low))
                    found += (rival != liked) & (had_by[rival] != user)
                    for f in range(0, items.shape[1], LANES):
                        prefetch(items, rival, f)
                        prefetch(items, liked, f)
                    if found == negatives:
                        queued += 1
                        break
                if queued == _AHEAD:
                    total, queued = total + _step(queue, queued, users, items, bias, rate, l2), 0
    return total + _step(queue, queued, users, items, bias, rate, l2)


@numba.njit(inline="always")
def _drawn(state: np.uint64) -> tuple[np.uint64, float]:
    """The next state of Knuth's 64-bit congruential generator, and a number in [0, 1)."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, np.int64(state >> np.uint64(32)) / 2**32


@numba.njit(fastmath=True, cache=True, error_model="numpy")
def _step(
    queue: np.ndarray,
    queued: int,
    users: np.ndarray,
    items: np.ndarray,
    bias: np.ndarray,
    rate: np.float32,
    l2: np.float32,
) -> np.float32:
    """Moves each example against the highest-scoring of its negatives."""
    total, one = np.float32(0), np.float32(1)
    for n in range(queued):
        user, liked, rival, highest = queue[n, 0], queue[n, 1], queue[n, 2], np.float32(-1e30)
        for column in range(2, queue.shape[1]):
            score = _score(users, user, items, queue[n, column], bias)
            rival, highest = queue[n, column] if score > highest else rival, max(score, highest)
        margin = _score(users, user, items, liked, bias) - highest
        chance = one / (one + np.exp(min(margin, np.float32(30))))
        total, step = total + chance, rate * chance
        bias[liked] += step - rate * l2 * bias[liked]
        bias[rival] -= step + rate * l2 * bias[rival]
        up, down, decay = spread(step), spread(-step), spread(-rate * l2)
        for f in range(0, users.shape[1], LANES):
            taste, good, bad = load(users, user, f), load(items, liked, f), load(items, rival, f)
            store(users, user, f, added(added(added(taste, decay, taste), up, good), down, bad))
            store(items, liked, f, added(added(good, decay, good), up, taste))
            store(items, rival, f, added(added(bad, decay, bad), down, taste))
    return total


@numba.njit(inline="always", fastmath=True)
def _score(users: np.ndarray, user: int, items: np.ndarray, item: int, bias: np.ndarray) -> float:
    products = spread(0)
    for f in range(0, users.shape[1], LANES):
        products = added(products, load(users, user, f), load(items, item, f))
    return summed(products) + bias[item]
