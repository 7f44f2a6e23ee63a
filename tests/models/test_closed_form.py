import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import cosine_similarity

import pipeline
from pipeline.models import topk
from tests.logs import table


@pytest.fixture
def random_log(monkeypatch):
    monkeypatch.setattr(topk, "_BLOCK_CELLS", 50)
    users, items = np.nonzero(np.random.default_rng(0).random((60, 12)) < 0.4)
    return pd.DataFrame({"user": users, "item": items})


def weights_and_matrix(log, name, **settings):
    contents = pipeline.fit(log, name, **settings).contents
    return contents.routes[0].scorer.weights, contents.histories.indicator(12).toarray()


def test_ease_is_a_ridge_regression_on_the_other_items(random_log):
    weights, matrix = weights_and_matrix(random_log, "ease", l2=5)
    for item in range(12):
        ridge = Ridge(5, fit_intercept=False).fit(np.delete(matrix, item, 1), matrix[:, item])
        assert weights[:, item] == pytest.approx(np.insert(ridge.coef_, item, 0), abs=1e-5)


def test_item_knn_keeps_the_nearest_by_cosine(random_log):
    weights, matrix = weights_and_matrix(random_log, "item-knn", neighbors=3, shrink=0)
    cosine = cosine_similarity(matrix.T) - np.eye(12)
    for kept, row in zip(weights.toarray(), cosine, strict=True):
        assert kept[kept > 0] == pytest.approx(row[kept > 0])
        assert np.sort(kept[kept > 0]) == pytest.approx(np.sort(row)[-3:])


def test_popularity_counts_users_or_with_repeats_events():
    log = table("a x", "a x", "a x", "b y", "c y")
    assert pipeline.fit(log, "popularity").recommend().ids == ["y", "x"]
    assert pipeline.fit(log, "popularity", repeats=True).recommend().ids == ["x", "y"]


def test_a_wide_catalogue_stays_within_bounded_memory():
    users = np.repeat(np.arange(50_000), 2)
    log = pd.DataFrame({"user": users, "item": (users + np.tile([0, 1], 50_000)) % 50_000})
    tracemalloc.start()
    try:
        with pytest.raises(pipeline.RecmillError, match=r"10\.0 GB for 50,000 items"):
            pipeline.fit(log, "ease")
        first_block = next(pipeline.fit(log, "item-knn").recommend_in_blocks(k=2))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert set(first_block["item"][first_block["user"] == "0"]) == {"2", "49999"}
    assert peak < 200e6
