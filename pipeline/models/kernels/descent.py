"""One pass of stochastic gradient descent on a biased factorization."""

import numba
import numpy as np


@numba.njit(nogil=True, fastmath={"reassoc", "contract"}, cache=True)
def descend(
    users: np.ndarray,
    items: np.ndarray,
    values: np.ndarray,
    user_vectors: np.ndarray,
    item_vectors: np.ndarray,
    user_biases: np.ndarray,
    item_biases: np.ndarray,
    rate: np.float32,
    l2: np.float32,
) -> float:
    """Moves the weights in place, and gives the mean squared error on the way."""
    total, kept = 0.0, np.float32(1) - rate * l2
    for row in range(len(values)):
        user, item = users[row], items[row]
        own, other = user_vectors[user], item_vectors[item]
        error = values[row] - user_biases[user] - item_biases[item]
        for factor in range(len(own)):
            error -= own[factor] * other[factor]
        total, step = total + error * error, rate * error
        # A bias has so many ratings behind it that it needs only small steps.
        user_biases[user] += np.float32(0.25) * step
        item_biases[item] += np.float32(0.25) * step
        for factor in range(len(own)):
            before = own[factor]
            own[factor] = kept * before + step * other[factor]
            other[factor] = kept * other[factor] + step * before
    return total / len(values)
