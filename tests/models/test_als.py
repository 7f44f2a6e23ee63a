import pytest

import pipeline
from tests.logs import shop_log


@pytest.mark.parametrize(("user_count", "weight"), [(12, 1), (30, 1), (150, 0.1), (150, 1e-9)])
def test_als_learns_a_small_or_lightly_weighted_log(user_count, weight):
    model = pipeline.fit(shop_log(users=user_count).assign(weight=weight), "als")
    best_items = model.recommend_all(1)
    user_groups = best_items["user"].str[1:].astype(int) % 6
    item_groups = best_items["item"].str[1:].astype(int) // 20
    assert (user_groups == item_groups).all()
    assert best_items["score"].min() > 0.001


def test_als_keeps_an_l2_that_the_log_supports():
    model = pipeline.fit(shop_log(), "als", l2=30)
    assert model.contents.own_route.scorer.confidence.l2 == 30
