"""Every form of a table of scores gives what the whole matrix does."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.data.interactions import Queries
from pipeline.data.ragged import Ragged
from pipeline.models import tables
from pipeline.models.cuda.tables import TorchMachine
from pipeline.models.scorers.counts import ItemScores
from pipeline.models.scorers.linear import ItemWeights
from pipeline.models.scorers.vectors import USER, Vectors
from pipeline.models.tables import Machine
from tests.devices import needs_cuda

N_USERS, N_FITTED, N_ITEMS = 9, 1200, 1210
MACHINES = [Machine(), TorchMachine(device="cpu"), pytest.param(TorchMachine(), marks=needs_cuda)]


def small_whole_numbers(rng, *shape):
    """Their products are exact in any order, and often tie. Most rows are short."""
    lengths = rng.choice([0, 1, 1, 1, 8], shape[:1] + (1,) * (len(shape) - 1))
    return (rng.integers(-3, 4, shape) * lengths).astype(np.float32)


def select_top_entries(scores, k):
    """Return the rows, items and scores of each row's `k` best finite entries, by a full sort."""
    items = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    top_scores = np.take_along_axis(scores, items, axis=1)
    is_finite = np.isfinite(top_scores)
    return is_finite.nonzero()[0], items[is_finite], top_scores[is_finite]


@pytest.mark.parametrize("machine", MACHINES)
@given(
    seed=st.integers(0, 10**6),
    kind=st.sampled_from(["vectors", "popular", "weights"]),
    depth=st.sampled_from([1, 10, 70, 2000]),
    shown=st.sampled_from([None, 0, 0.01, 0.9]),
    tile=st.sampled_from([50, 600]),
)
def test_lists_and_scores_are_those_of_the_matrix(machine, seed, kind, depth, shown, tile):
    rng = np.random.default_rng(seed)
    numbers = partial(small_whole_numbers, rng)
    scorer = {
        "vectors": lambda: Vectors(
            {USER: numbers(N_USERS, 3)}, numbers(N_FITTED, 3), numbers(N_FITTED)
        ),
        "popular": lambda: ItemScores(numbers(N_FITTED)),
        "weights": lambda: ItemWeights(0, numbers(N_FITTED, 1) * numbers(N_FITTED)),
    }[kind]()
    had = rng.random((N_USERS, N_ITEMS)) < rng.choice([0, 0.02, 1], (N_USERS, 1))
    seen = Ragged.from_pairs(*had.nonzero(), N_USERS)
    queries = Queries(np.arange(N_USERS), seen.below(N_FITTED), seen=seen)
    allowed = None if shown is None else rng.random(N_ITEMS) < shown
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "_TILE_ITEMS", tile)
        table = machine.tabulator(scorer, N_ITEMS, allowed).table(queries)
    expected = np.full((N_USERS, N_ITEMS), -np.inf, np.float32)
    expected[:, :N_FITTED] = scorer.score(queries)
    expected[had if allowed is None else had | ~allowed] = -np.inf
    np.testing.assert_array_equal(table.best(depth), select_top_entries(expected, depth))
    cells = rng.integers([N_USERS, N_ITEMS], size=(300, 2)).T
    np.testing.assert_array_equal(table.at(*cells), expected[*cells])
