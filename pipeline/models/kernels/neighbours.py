"""Rows of `matrix.T @ matrix`, and the greatest cells of each."""

import numba
import numpy as np
from scipy import sparse

# A CSR matrix's offsets, columns and values.
Layout = tuple[np.ndarray, np.ndarray, np.ndarray]

_TILE = 64


def layout(matrix: sparse.csr_array) -> Layout:
    """Always in the same types, so that each kernel compiles once. Unsigned ones index quicker."""
    columns = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return matrix.indptr.astype(np.int64), columns, matrix.data.astype(np.float32, copy=False)


@numba.njit(nogil=True, cache=True)
def add_products(
    rows: np.ndarray, first: int, by_item: Layout, by_user: Layout, only_ones: bool
) -> None:
    """To `rows`, those of the product from `first` on. Reading no values halves the traffic."""
    starts, users, amounts = by_item
    offsets, items, values = by_user
    for row in range(len(rows)):
        totals = rows[row]
        for cell in range(starts[first + row], starts[first + row + 1]):
            user, amount = users[cell], amounts[cell]
            for other in range(np.uint64(offsets[user]), np.uint64(offsets[user + 1])):
                totals[items[other]] += amount if only_ones else amount * values[other]


@numba.njit(nogil=True, cache=True)
def mirror(square: np.ndarray) -> np.ndarray:
    """Copies the lower triangle to the upper, in place."""
    for left in range(0, len(square), _TILE):
        for row in range(left, len(square)):
            for column in range(left, min(left + _TILE, row)):
                square[column, row] = square[row, column]
    return square


@numba.njit(nogil=True, cache=True, error_model="numpy")
def links_of(
    first: int,
    stop: int,
    by_item: Layout,
    by_user: Layout,
    only_ones: bool,
    norms: np.ndarray,
    shrink: np.float32,
    traits: Layout,
    n_traits: int,
    boost: np.float32,
    count: int,
    repeats: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values and columns of these items' best `count` links, and how many each has."""
    n_items, filled = len(norms), 0
    links = np.empty((stop - first) * count + 1, np.float32)
    linked, lengths = np.empty(len(links), np.int32), np.zeros(stop - first, np.int64)
    totals, owned = np.zeros((1, n_items), np.float32), np.zeros(n_traits, np.float32)
    others, values = np.empty(n_items + 1, np.uint32), np.empty(n_items + 1, np.float32)
    keys, bits = np.empty(n_items, np.int64), values.view(np.int32)
    for item in range(first, stop):
        add_products(totals, item, by_item, by_user, only_ones)
        if not repeats:
            totals[0, item] = 0
        found = _collect(totals[0], item, by_item, by_user, others, values)
        for n in range(found):
            values[n] /= norms[item] * norms[others[n]] + shrink
        if boost:
            _raise_alike(values, item, others[:found], traits, owned, boost)
        # Whole numbers in the order of the values, and of equal ones the lower item first.
        for n in range(found):
            keys[n] = (bits[n] ^ ((bits[n] >> 31) & 0x7FFFFFFF)) * n_items - np.int64(others[n])
        lowest, before = _lowest_kept(keys[:found], count), filled
        for n in range(found):
            links[filled], linked[filled] = values[n], others[n]
            filled += keys[n] >= lowest
        lengths[item - first] = filled - before
    return links[:filled], linked[:filled], lengths


@numba.njit(cache=True)
def _collect(
    totals: np.ndarray,
    item: int,
    by_item: Layout,
    by_user: Layout,
    others: np.ndarray,
    values: np.ndarray,
) -> int:
    """Moves the cells that are not 0 out of `totals`, and counts them."""
    users, (offsets, items, _) = by_item[1][by_item[0][item] : by_item[0][item + 1]], by_user
    found, reach = np.uint64(0), 0
    for user in users:
        reach += offsets[user + 1] - offsets[user]
    # Whichever is shorter: the catalogue, or the lists that were just added up.
    if reach > len(totals):
        for other in range(len(totals)):
            others[found], values[found] = other, totals[other]
            found += np.uint64(totals[other] != 0)
            totals[other] = 0
    else:
        for user in users:
            for listed in items[offsets[user] : offsets[user + 1]]:
                others[found], values[found] = listed, totals[listed]
                found += np.uint64(totals[listed] != 0)
                totals[listed] = 0
    return int(found)


@numba.njit(cache=True)
def _raise_alike(
    values: np.ndarray,
    item: int,
    others: np.ndarray,
    traits: Layout,
    owned: np.ndarray,
    boost: np.float32,
) -> None:
    offsets, codes, _ = traits
    own = codes[offsets[item] : offsets[item + 1]]
    for code in own:
        owned[code] = 1
    for n, other in enumerate(others):
        theirs, shared = codes[offsets[other] : offsets[other + 1]], 0.0
        for code in theirs:
            shared += owned[code]
        values[n] *= 1 + boost * shared / max(1, len(own) + len(theirs) - shared)
    for code in own:
        owned[code] = 0


@numba.njit(cache=True)
def _lowest_kept(keys: np.ndarray, count: int) -> int:
    """A bound that `count` of the distinct keys reach, by halving: counting has no branches."""
    low, high = 1 << 62, -(1 << 62)
    for n in range(len(keys)):
        low, high = min(low, keys[n]), max(high, keys[n])
    reached = len(keys)
    while reached > count:
        middle, above = high - (high - low) // 2, 0
        for n in range(len(keys)):
            above += keys[n] >= middle
        if above >= count:
            low, reached = middle, above
        else:
            high = middle - 1
    return low
