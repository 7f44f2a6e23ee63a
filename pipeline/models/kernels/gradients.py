"""Preconditioned conjugate gradients for the rows of a sparse least-squares problem."""

import numba
import numpy as np

from pipeline.models.kernels.lanes import LANES, added, load, prefetch, spread, store, summed

# The rows of the scratch space.
_DIRECTION, _IMAGE, _RESIDUAL, _DIAGONAL, _INVERSE = range(5)


@numba.njit(nogil=True, fastmath=True, cache=True, error_model="numpy")
def solve(
    first: int,
    stop: int,
    work: np.ndarray,
    vectors: np.ndarray,
    fixed: np.ndarray,
    shared: np.ndarray,
    penalties: np.ndarray,
    offsets: np.ndarray,
    columns: np.ndarray,
    extra: np.ndarray,
    pulls: np.ndarray,
    steps: int,
) -> None:
    """Moves these rows of `vectors` in place. All is laid in lanes, and `work` has five rows."""
    width, zeros = vectors.shape[1], spread(0)
    for row in range(first, stop):
        for f in range(width):
            work[_DIAGONAL, f] = shared[f] + penalties[row]
            work[_INVERSE, f] = np.float32(1) / (shared[f] + penalties[row])
        for f in range(0, width, LANES):
            store(work, _DIRECTION, f, load(vectors, row, f))
            store(work, _RESIDUAL, f, zeros)
        # The first pass takes no step: it finds the residual.
        size = np.float32(1)
        for step in range(steps + 1):
            for f in range(0, width, LANES):
                store(
                    work,
                    _IMAGE,
                    f,
                    added(zeros, load(work, _DIAGONAL, f), load(work, _DIRECTION, f)),
                )
            pulled = np.float32(step == 0)
            _add_cells(work, fixed, columns, extra, pulls, pulled, offsets[row], offsets[row + 1])
            curvature = sizes = zeros
            for f in range(0, width, LANES):
                curvature = added(curvature, load(work, _DIRECTION, f), load(work, _IMAGE, f))
            length = size / summed(curvature) if step else np.float32(0)
            for f in range(0, width, LANES):
                moved = added(load(vectors, row, f), spread(length), load(work, _DIRECTION, f))
                store(vectors, row, f, moved)
                left = added(
                    load(work, _RESIDUAL, f), spread(-length - pulled), load(work, _IMAGE, f)
                )
                store(work, _RESIDUAL, f, left)
                scaled = added(zeros, left, load(work, _INVERSE, f))
                store(work, _IMAGE, f, scaled)
                sizes = added(sizes, left, scaled)
            before, size = size, summed(sizes)
            if size < 1e-20:
                break
            kept = spread(size / before * (np.float32(1) - pulled))
            for f in range(0, width, LANES):
                store(
                    work,
                    _DIRECTION,
                    f,
                    added(load(work, _IMAGE, f), kept, load(work, _DIRECTION, f)),
                )


@numba.njit(inline="always", fastmath=True)
def _add_cells(
    work: np.ndarray,
    fixed: np.ndarray,
    columns: np.ndarray,
    extra: np.ndarray,
    pulls: np.ndarray,
    pulled: np.float32,
    start: int,
    end: int,
) -> None:
    """Adds to the image each cell's `(extra * other . direction - pulled * pull) * other`.

    Four cells go at a time, so that their sums overlap and the image is stored less often.
    """
    last = np.uint64(end - 1)
    for at in range(start, end, 4):
        p, q = np.uint64(at), min(np.uint64(at + 1), last)
        r, s = min(np.uint64(at + 2), last), min(np.uint64(at + 3), last)
        i, j, k, m = columns[p], columns[q], columns[r], columns[s]
        if pulled:
            for ahead in range(at + 8, at + 12):
                for f in range(0, work.shape[1], LANES):
                    prefetch(fixed, columns[np.uint64(min(ahead, len(columns) - 1))], f)
        a = b = c = d = spread(0)
        for f in range(0, work.shape[1], LANES):
            own = load(work, _DIRECTION, f)
            a, b = added(a, load(fixed, i, f), own), added(b, load(fixed, j, f), own)
            c, d = added(c, load(fixed, k, f), own), added(d, load(fixed, m, f), own)
        # A place past the last cell repeats it, and counts for nothing.
        a = spread(extra[p] * summed(a) - pulled * pulls[p])
        b = spread((extra[q] * summed(b) - pulled * pulls[q]) * np.float32(q != p))
        c = spread((extra[r] * summed(c) - pulled * pulls[r]) * np.float32(r != q))
        d = spread((extra[s] * summed(d) - pulled * pulls[s]) * np.float32(s != r))
        for f in range(0, work.shape[1], LANES):
            image = added(added(load(work, _IMAGE, f), a, load(fixed, i, f)), b, load(fixed, j, f))
            image = added(added(image, c, load(fixed, k, f)), d, load(fixed, m, f))
            store(work, _IMAGE, f, image)
