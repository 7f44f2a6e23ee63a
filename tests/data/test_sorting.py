import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pipeline.data.ragged import Ragged
from pipeline.data.sorting import sorted_order


@given(
    st.integers(0, 10**6),
    st.integers(0, 50),
    st.lists(st.sampled_from([1, 3, 2**30, 2**62]), min_size=1, max_size=4),
)
def test_the_order_is_that_of_lexsort_however_wide_the_keys(seed, n_rows, spans):
    rng = np.random.default_rng(seed)
    keys = [rng.choice(rng.integers(-span, span, 4), n_rows) for span in spans]
    assert sorted_order(*keys).tolist() == np.lexsort(keys[::-1]).tolist()


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 6), st.integers(1, 9))))
def test_lists_as_a_matrix_add_up_their_weights(cells):
    rows, values, weights = np.array(cells, np.int64).reshape(-1, 3).T
    expected = np.zeros((5, 7))
    np.add.at(expected, (rows, values), weights)
    lists = Ragged.from_pairs(rows, values, 5, weight=weights)
    assert (lists.summed(7, lists.detail("weight")).toarray() == expected).all()
    assert (lists.indicator(7).toarray() == (expected > 0)).all()
