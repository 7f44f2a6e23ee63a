import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import metrics

import pipeline
from pipeline.cross_validation import cross_validated
from pipeline.data.descriptions import Metadata
from pipeline.data.splits import SplitSettings, fold_numbers, split
from pipeline.evaluation.ratings import (
    RatingCases,
    error_sums,
    evaluate_ratings,
    liked_shares,
    user_values,
)
from pipeline.evaluation.settings import EvaluationSettings
from pipeline.models.recipe import Recipe
from pipeline.training import Training
from tests.logs import events_of, rating_log, table

THEIRS = {
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
}
rows = st.lists(st.tuples(st.integers(0, 4), st.integers(1, 5), st.integers(1, 5)), min_size=1)


def columns(rows):
    users, predicted, ratings = np.array(rows).T
    return predicted / 1, ratings / 1, np.unique(users, return_inverse=True)[1]


@pytest.mark.parametrize("kind", THEIRS)
@given(rows)
def test_the_users_values_average_to_the_metric_over_all_ratings(kind, rows):
    predicted, ratings, owners = columns(rows)
    assert np.isfinite(values := user_values(kind, error_sums(predicted, ratings, owners))).all()
    assume(kind != "r2" or np.ptp(ratings))
    assert values.mean() == pytest.approx(THEIRS[kind](ratings, predicted), abs=1e-9)


@pytest.mark.parametrize("kind", THEIRS)
def test_their_spread_is_that_of_resampling_users(kind):
    rng = np.random.default_rng(0)
    owners = np.repeat(np.arange(300), rng.geometric(0.1, 300))
    ratings = rng.normal(size=len(owners))
    predicted = ratings + rng.normal(size=len(owners)) * rng.uniform(0.2, 1, 300)[owners]
    weights = rng.multinomial(300, np.full(300, 1 / 300), 300)[:, owners]
    scores = [THEIRS[kind](ratings, predicted, sample_weight=each) for each in weights]
    error = user_values(kind, error_sums(predicted, ratings, owners)).std() / 300**0.5
    assert error == pytest.approx(np.std(scores), rel=0.12)


@given(rows, st.integers(1, 4))
def test_the_liked_share_is_of_each_users_top_and_a_tie_never_helps(rows, k):
    predicted, ratings, owners = columns(rows)
    expected = []
    for user in range(owners.max() + 1):
        own = sorted(zip(-predicted[owners == user], ratings[owners == user] >= 3, strict=True))
        expected.append(np.mean([liked for _, liked in own[:k]]))
    assert liked_shares(k, predicted, ratings >= 3, owners).tolist() == pytest.approx(expected)


def test_unknown_users_and_items_are_scored_and_counted_and_unrated_events_are_not():
    model = pipeline.fit(fitted := table("a x", "b y").assign(rating=[1, 5]), "item-mean")
    held_out = table("a y", "a new", "c x", "c new", "b x", "d x", "a x").assign(
        rating=[5, 4, 1, 5, None, 2, 3]
    )
    held_out.loc[5, "user"] = None
    report = evaluate_ratings(
        model, RatingCases.build(model.contents, fitted, held_out), [1], liked=4
    )
    assert report.scores == pytest.approx(
        {"rmse": (5 / 4) ** 0.5, "mae": 3 / 4, "r2": 1 - 5 / 10.75, "liked_at_1": 1}
    )
    assert report.summary["counts"] == {
        "users": 2,
        "targets": 4,
        "fallbacks": 3,
        "left_out_as_rated_before": 1,
    }
    segments = report.summary["segments"]
    errors = {
        name: segments[name]["metrics"]["mae"]["value"] for name in segments if "known" in name
    }
    assert errors == {
        "known_pairs": 0,
        "only_user_known": 1,
        "only_item_known": 0,
        "neither_known": 2,
    }
    with pytest.raises(pipeline.RecmillError, match="none of the held-out events is a user's"):
        evaluate_ratings(model, RatingCases.build(model.contents, fitted, held_out[4:]), [1], 3)


def test_each_fold_is_scored_by_a_fit_on_the_others():
    events = events_of(rating_log())
    settings = EvaluationSettings(k=[], negatives=0, seed=1, folds=4)
    recipe, training = Recipe.of("item-mean", {}), Training(threads=1)
    found = cross_validated(lambda f: f.fit(recipe), events, Metadata(), training, settings)
    numbers, expected = fold_numbers(events, 4, 1), []
    assert pd.Series(numbers).value_counts().between(800, 1000).sum() == 4
    for held in (numbers == fold for fold in range(4)):
        means = events[~held].groupby("item")["rating"].mean()
        expected.append(THEIRS["rmse"](events["rating"][held], means[events["item"][held]]))
    score = found["kfold_rmse"]
    assert score["folds"] == pytest.approx(expected)
    assert score["high"] - score["value"] == pytest.approx(
        3.182 * np.std(expected, ddof=1) / 2, rel=1e-3
    )


def test_ratings_are_drawn_by_pair_even_if_a_user_gives_them_all_at_once():
    log = rating_log().assign(time="2024-01-01")
    events = events_of(pd.concat([log, log[::3].assign(time="2024-02-01")]))
    parts = split(events, SplitSettings(kind="random"), "basket", of_ratings=True)
    assert parts.test.merge(parts.train, on=["user", "item"]).empty
    assert parts.test["user"].isin(parts.train["user"]).all()
    with pytest.raises(pipeline.RecmillError, match="none of the 1 ratings for"):
        split(
            events.assign(rating=events["rating"][:1]), SplitSettings(kind="random"), "basket", True
        )
