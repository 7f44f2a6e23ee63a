import numpy as np
import pytest

from benchmarks.catalogue import FILTERS, clustered_catalogue, recall
from pipeline import recommender


@pytest.fixture(scope="module")
def exact():
    return clustered_catalogue(n_items=30_000, n_users=100, width=16)


@pytest.fixture(scope="module")
def indexed(exact):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recommender, "FEWEST_INDEXED_ITEMS", 1000)
        return exact.prepared()


def test_a_small_catalogue_stays_exact(exact, indexed):
    assert exact.prepared(seconds=0)._index is None
    assert indexed._index is not None


@pytest.mark.parametrize("rules", FILTERS.values(), ids=list(FILTERS))
def test_the_index_finds_what_exact_search_does(exact, indexed, rules):
    users = exact.contents.users.ids[:40]
    ours, theirs = (
        [model.recommend(user, **rules) for user in users] for model in (indexed, exact)
    )
    assert recall(ours, theirs) >= 0.95
    permitted = {item.id: item.score for item in exact.recommend(users[0], 30_000, **rules)}
    assert [item.score for item in ours[0]] == pytest.approx(
        [permitted[i] for i in ours[0].ids], abs=1e-4
    )


def test_lists_refill_past_what_is_withheld_and_end_when_nothing_is_left(exact, indexed):
    first = exact.recommend("u0", 3000).ids
    for count in (5, 2500):
        for answer in (
            indexed.without(first[:count]).recommend("u0"),
            indexed.recommend("u0", exclude=first[:count]),
        ):
            assert len(answer) == 10
            assert not set(answer.ids) & set(first[:count])
    assert indexed.recommend("u0", allow=first[-2:]).ids == first[-2:]
    assert indexed.recommend("u0", allow=[]).ids == []
    assert indexed.recommend("stranger").source == "popularity"


def test_vectors_with_no_clusters_are_searched_exactly(monkeypatch):
    monkeypatch.setattr(recommender, "FEWEST_INDEXED_ITEMS", 1000)
    model = clustered_catalogue(n_items=5000, n_users=70, width=64)
    vectors = model.contents.own_route.scorer.item_vectors
    vectors[:] = np.random.default_rng(0).standard_normal(vectors.shape)
    assert model.prepared()._index is None
