"""What every rating model must do, beyond making lists. A new one is tested here unnamed."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.models.registry import RATERS, model_class
from tests.logs import rating_log, shop_items

QUICK = {
    "gat-rating": {"epochs": 12, "batches_per_epoch": 4, "learning_rate": 0.02},
    "bayesian-fm": {"epochs": 3, "factors": 4},
    "mlp": {"epochs": 40, "learning_rate": 0.01},
    "surprise": {"algorithm": "knn-means", "options": {"sim_options": {"name": "pearson"}}},
    "naive-bayes-rating": {"smoothing": 10, "damping": 0.2},
}
# The noise is 0.33. Biases leave 0.8, and the mean 0.95. The rest must find the users' tastes.
ERRORS = {
    "random": (1.4, 1.8),
    "global-mean": (0.9, 1),
    "item-mean": (0.84, 0.92),
    **dict.fromkeys(["biases", "linear", "svr"], (0.75, 0.84)),
}
LOG = rating_log()
TRAIN, TEST = LOG[LOG.index % 7 > 0], LOG[LOG.index % 7 == 0]
USERS = pd.DataFrame({"user": [f"u{n}" for n in range(120)], "club": ["a", "b"] * 60})


@pytest.fixture(scope="module", params=RATERS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def fit(name):
    described = {"items": shop_items(60), "users": USERS}
    return partial(pipeline.fit, model=name, threads=1, **described, **QUICK.get(name, {}))


@pytest.fixture(scope="module")
def briefly(name, fit):
    return partial(fit, epochs=1) if "epochs" in model_class(name).model_fields else fit


@pytest.fixture(scope="module")
def fitted(fit):
    return fit(TRAIN)


def rmse(model, rows):
    return np.sqrt(((model.predict(rows)["rating"] - rows["rating"]) ** 2).mean())


def test_it_is_as_good_as_its_kind_can_be(name, fitted):
    low, high = ERRORS.get(name, (0.3, 0.6))
    assert low < rmse(fitted, TEST) < high


def test_an_unknown_user_or_item_gets_a_fallback_that_says_so(fitted):
    pairs = pd.DataFrame({"user": ["u1", "u1", "?", None], "item": ["i1", "?", "i1", None]})
    answers = fitted.predict(pairs.set_axis(list("dcba")))
    assert list(answers) == ["user", "item", "rating", "fallback"]
    assert answers["fallback"].to_dict() == {"d": False, "c": True, "b": True, "a": True}
    assert answers["rating"].between(0.5, 5).all()
    assert answers["rating"]["a"] == pytest.approx(TRAIN["rating"].mean())


def test_ratings_are_the_lists_scores_clipped_to_the_scale(fitted):
    lists = fitted.recommend_all(k=100)
    answers = fitted.predict(lists)
    assert not answers["fallback"].any()
    np.testing.assert_allclose(answers["rating"], lists["score"].clip(0.5, 5), atol=1e-4)


def test_a_batch_equals_single_calls_and_the_saved_model(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    whole, loaded = fitted.predict(TEST), pipeline.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.predict(TEST[::-1])[::-1], whole, atol=1e-5)
    for row in (0, 77, 300):
        pd.testing.assert_frame_equal(
            fitted.predict(TEST[row : row + 1]), whole[row : row + 1], atol=1e-5
        )
    assert fitted.predict(TEST[:0]).empty


def test_another_scale_gives_the_same_answers_on_it(name, briefly):
    def on(scale):
        model = briefly(TRAIN.assign(rating=TRAIN["rating"] * scale - scale))
        return model.predict(TEST)["rating"] / scale

    np.testing.assert_allclose(on(1), on(64), atol=0.02)


def test_low_ratings_are_learned_though_they_are_not_positive(fit):
    plain, judged = (fit(TRAIN, **settings) for settings in ({}, {"min_rating": 3}))
    assert judged.predict(TEST)["rating"].mean() == pytest.approx(TEST["rating"].mean(), abs=0.3)
    assert rmse(judged, TEST) < rmse(plain, TEST) + 0.1


@pytest.mark.parametrize("ratings", [[4, 4, 4], [4, None, None]])
def test_ratings_that_are_all_alike_or_mostly_missing_are_fitted(briefly, ratings):
    log = pd.DataFrame({"user": ["u1", "u1", "u2"], "item": ["i1", "i2", "i3"], "rating": ratings})
    assert briefly(log).predict(pd.concat([log, TEST]))["rating"].eq(4).all()


def test_it_refuses_events_with_no_ratings(name, fit):
    with pytest.raises(pipeline.RecmillError, match=f"{name} needs events with ratings"):
        fit(TRAIN.drop(columns="rating"))
