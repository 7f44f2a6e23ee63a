import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from pipeline.models.topk import blocks, top_k

tied_scores = arrays(
    np.float32,
    array_shapes(min_dims=2, max_dims=2, max_side=12),
    elements=st.sampled_from([-np.inf, -1.5, 0, 0.25, 3]),
)


@given(tied_scores, st.integers(1, 14))
def test_top_k_is_a_stable_sort_without_the_forbidden(scores, k):
    expected = [
        (row, column, rank)
        for row, line in enumerate(scores)
        for rank, column in enumerate(np.argsort(-line, kind="stable")[:k], start=1)
        if line[column] > -np.inf
    ]
    assert list(zip(*top_k(scores, k), strict=True)) == expected


@given(
    st.integers(0, 10**6),
    st.integers(500, 3000),
    st.integers(1, 90),
    st.sampled_from([2, 50, 10**6]),
)
def test_so_it_is_for_rows_wide_enough_to_be_grouped(seed, width, k, levels):
    scores = np.random.default_rng(seed).integers(levels, size=(4, width)).astype(np.float32)
    assert (top_k(scores, k)[1] == np.argsort(-scores, kind="stable")[:, :k].ravel()).all()


@given(st.integers(0, 5000), st.integers(1, 10**7))
def test_blocks_cover_each_row_once_within_the_bound(n_rows, n_columns):
    parts = [range(n_rows)[block] for block in blocks(n_rows, n_columns)]
    assert [row for part in parts for row in part] == list(range(n_rows))
    assert all(len(part) == 1 or len(part) * n_columns <= 2**22 for part in parts)
