"""Fit implicit's ALS on `user-items.npz`, save it as `peer.npz`, and print its median microseconds.

It runs in the peer's environment. Its argument is the number of users.
"""

import sys

from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.latency import measure_median_microseconds


def main(user_count: int) -> None:
    threadpool_limits(1)
    user_items = sparse.load_npz("user-items.npz")
    model = AlternatingLeastSquares(64, num_threads=1)
    model.fit(user_items, show_progress=False)
    model.save("peer.npz")
    microseconds = measure_median_microseconds(
        lambda user: model.recommend(user, user_items[user]), user_count
    )
    print(microseconds)


if __name__ == "__main__":
    main(int(sys.argv[1]))
