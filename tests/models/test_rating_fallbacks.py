import pandas as pd
import pytest

import pipeline


@pytest.mark.parametrize(("history", "source"), [(["neutral"], "item-knn"), ([], "popularity")])
def test_rating_fallback_ranks_a_liked_item_above_a_more_rated_disliked_one(
    history, source, tmp_path
):
    rows = [(user, *pair) for user in range(40) for pair in [("neutral", 3), ("disliked", 1)]]
    rows += [(user, "liked", 5) for user in range(20)]
    log = pd.DataFrame(rows, columns=["user", "item", "rating"])
    pipeline.fit(log, "biases").save(tmp_path / "model")
    response = pipeline.load(tmp_path / "model").recommend(history=history, exclude=["neutral"])
    assert response.source == source
    assert response.ids == ["liked", "disliked"]
