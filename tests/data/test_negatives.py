import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

from pipeline.data.negatives import NONE_LEFT, NegativeSampler, evaluation_candidates
from tests.logs import leave_one_out

seen_matrices = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9))


def sampler(seen, weights=None):
    weights = np.ones(len(seen[0]), int) if weights is None else np.array(weights)
    return NegativeSampler(sparse.csr_array(np.array(seen)), weights)


@given(seen_matrices, st.randoms())
def test_draws_reach_every_unseen_item_and_no_other(seen, random):
    weights = [random.randint(1, 3) for _ in seen[0]]
    quantiles = np.random.default_rng(0).random((len(seen), 600))
    drawn = sampler(seen, weights).draw(np.arange(len(seen)), quantiles)
    for row, items in zip(seen, drawn, strict=True):
        assert set(items) == (set(np.flatnonzero(~row)) or {NONE_LEFT})


@given(seen_matrices, st.integers(1, 10))
def test_distinct_draws_are_as_many_as_can_be(seen, count):
    drawn = sampler(seen).draw_distinct(np.arange(len(seen)), count, np.random.default_rng(0))
    for row, items in zip(seen, drawn, strict=True):
        items = items[items != NONE_LEFT]
        assert len(set(items)) == len(items) == min(count, (~row).sum())
        assert not row[items].any()


def test_draws_follow_the_weights():
    drawn = sampler([[0, 1, 0, 0]], [1, 9, 2, 5]).draw(
        np.array([0]), np.random.default_rng(0).random((1, 40_000))
    )
    assert np.bincount(drawn[0]) / 40_000 == pytest.approx([1 / 8, 0, 2 / 8, 5 / 8], abs=0.01)


def test_distinct_draws_are_uniform():
    drawn = sampler([[0, 0, 1, 0, 0, 0]] * 20_000).draw_distinct(
        np.arange(20_000), 2, np.random.default_rng(0)
    )
    assert np.bincount(drawn.ravel()) / 20_000 == pytest.approx(
        [0.4, 0.4, 0, 0.4, 0.4, 0.4], abs=0.015
    )


def test_evaluation_candidates_are_fixed_unseen_and_scorable(log):
    parts = leave_one_out(log)
    arguments = parts.train, parts.validation, parts.train["item"][parts.train["item"] != "i0"], 30
    drawn = evaluation_candidates(*arguments, seed=0)
    assert drawn.equals(evaluation_candidates(*arguments, seed=0))
    assert not drawn.equals(evaluation_candidates(*arguments, seed=1))
    assert set(drawn.groupby("user")["item"].nunique()) == {30}
    assert drawn.astype("str").merge(pd.concat([parts.train, parts.validation])).empty
    assert set(log["item"]) - set(drawn["item"]) == {"i0"}
