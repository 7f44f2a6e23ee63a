import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import pipeline
from pipeline.models.base import Runtime
from pipeline.models.voting import strongest_links
from tests.logs import leave_one_out, shop_log


@given(
    st.integers(0, 10**6),
    st.integers(1, 45),
    st.sampled_from([0.02, 0.5]),
    st.booleans(),
    st.booleans(),
)
def test_links_are_the_greatest_products_and_ties_go_to_the_lower_item(
    seed, count, share, repeats, signed
):
    rng = np.random.default_rng(seed)
    cells = rng.choice([-2, -1, 1, 3] if signed else [1], (30, 40)) * (rng.random((30, 40)) < share)
    products = cells.T @ cells * (1 if repeats else 1 - np.eye(40))
    places = np.argsort(np.where(products, -products, np.inf), kind="stable").argsort()
    matrix = sparse.csr_array(cells.astype(np.float32))
    links = strongest_links(matrix, count, Runtime(0, 2, "cpu", repeats))
    assert (links.toarray() == products * (places < count)).all()
    assert links.data.all()


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_bpr_learns_as_well_and_repeats_itself_on_any_number_of_threads(threads):
    parts = leave_one_out(shop_log(users=1200, items=1200, length=30))
    first, second = (
        pipeline.fit(parts.train, "mf", threads=threads, epochs=15, factors=20).recommend_all()
        for _ in range(2)
    )
    assert first.equals(second)
    assert len(first.merge(parts.validation, on=["user", "item"])) > 0.8 * 1200
