"""A cluster fits the models that one machine does, and scores them alike."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.data.descriptions import Metadata
from pipeline.data.events import DAY, merged
from pipeline.data.frames import metadata_from_table
from pipeline.data.negatives import evaluation_candidates
from pipeline.data.splits import SplitSettings, split
from pipeline.evaluation.names import Metric
from pipeline.evaluation.ratings import RatingCases, evaluate_ratings
from pipeline.evaluation.report import evaluate
from pipeline.evaluation.segments import BY_ACTIVITY
from pipeline.holdout import Holdout
from pipeline.models.recipe import Recipe
from pipeline.soundness import smoke_test
from pipeline.spark.export import as_blocks, lists_of
from pipeline.spark.fitting import SparkFitter
from pipeline.spark.histories import longest_tail
from pipeline.spark.holdout import SparkHoldout
from pipeline.spark.models import als, neighbours
from pipeline.training import Training
from tests.logs import START, events_of, rating_log, shop_items
from tests.services.spark.shares import assert_same_rows, spread

TRAINING = Training(threads=1, device="cpu", min_user_events=20, min_item_events=30)
METADATA = Metadata(metadata_from_table(shop_items(60), "item"))
NDCG = Metric("ndcg", 10)


@cache
def holdouts(spark):
    """With guests, low ratings that are not positive, and users below the minimum."""
    log = rating_log()
    events = events_of(log.assign(user=log["user"].mask(log["user"] == "u7")))
    events["weight"] = (events["rating"] > 1.5) * 1.0
    parts = split(events, SplitSettings(kind="random"), "file-order")
    fitted = merged(parts.train, parts.validation)
    negatives = evaluation_candidates(fitted, parts.test, fitted["item"], 9, 0)
    tables = spread(spark, fitted=fitted, held_out=parts.test, negatives=negatives)
    here = Holdout(fitted, parts.test, negatives, TRAINING, METADATA)
    return here, SparkHoldout(tables, TRAINING, METADATA)


def fitter(spark, budget):
    events = holdouts(spark)[1].parts.only("fitted").named("events")
    return SparkFitter(events, TRAINING, METADATA, budget)


def numbers(summary):
    """A bucket finds its own thirds of activity, and its own sample of lists."""
    flat = pd.json_normalize(summary).iloc[0]
    return flat[
        ~flat.index.str.contains("|".join([*BY_ACTIVITY, "diversity", "samples"]))
    ].to_dict()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("popularity", {"half_life": 2}),
        ("genre", {}),
        ("item-mean", {}),  # It answers fitted users only, and so needs its fallbacks.
        ("item-knn", {"neighbors": 9, "genre_boost": 1, "recency": 0.5}),
    ],
)
def test_a_ranker_has_the_same_report(spark, name, settings, monkeypatch):
    monkeypatch.setattr(neighbours, "_BLOCK_CELLS", 1000)
    (here, there), recipe = holdouts(spark), Recipe.of(name, settings)
    ours, theirs = here.fitter.fit(recipe), there.fitter.fit(recipe)
    expected = evaluate(ours, here.cases_for(ours), [3, 10], 66)
    report = there.ranking_report(theirs, [3, 10], NDCG)
    assert numbers(report.summary) == pytest.approx(numbers(expected.summary))
    pd.testing.assert_frame_equal(report.per_user, expected.per_user[["user", str(NDCG)]])
    assert there.score(NDCG, theirs) == pytest.approx(expected.scores[str(NDCG)])


@pytest.mark.parametrize("name", ["item-mean", "genre-rating", "item-knn-rating"])
def test_a_rating_model_has_the_same_report(spark, name):
    (here, there), recipe = holdouts(spark), Recipe.of(name, {})
    ours, theirs = here.fitter.fit(recipe), there.fitter.fit(recipe)
    cases = RatingCases.build(ours.contents, here.fitted, here.held_out)
    expected, report = evaluate_ratings(ours, cases, [3], 3), there.rating_report(theirs, [3], 3)
    assert numbers(report.summary) == pytest.approx(numbers(expected.summary), 1e-4, 1e-5)
    pd.testing.assert_frame_equal(report.per_user, expected.per_user, atol=1e-4)


@pytest.mark.parametrize(("name", "metric"), [("als", NDCG), ("als-rating", Metric("rmse"))])
def test_mllib_learns_as_well_as_our_als(spark, name, metric):
    (here, there), recipe = holdouts(spark), Recipe.of(name, {"factors": 4, "epochs": 6})
    ours, theirs = (each.score(metric, each.fitter.fit(recipe)) for each in (here, there))
    assert theirs == pytest.approx(ours, rel=0.1)


@pytest.mark.parametrize("name", ["als", "als-rating"])
def test_a_bucket_may_be_empty_or_have_only_new_users(spark, name):
    events = events_of(rating_log(users=4).drop(columns="time"))
    is_held = (events["user"] == "u0") | ((events["user"] == "u1") & (events.index % 3 == 0))
    fitted, held_out = events[~is_held], events[is_held]
    negatives = evaluation_candidates(fitted, held_out, fitted["item"], 3, 0)
    tables = spread(spark, 7, fitted=fitted, held_out=held_out, negatives=negatives)
    holdout = SparkHoldout(tables, Training(), Metadata())
    model = holdout.fitter.fit(Recipe.of(name, {"epochs": 1}))
    counts = holdout.ranking_report(model, [10], NDCG).summary["counts"]
    if model.rates:
        counts = holdout.rating_report(model, [10], 3).summary["counts"]
    assert (counts["users"], counts["targets"]) == (2, is_held.sum())


def test_the_vector_solved_for_a_history_is_mllibs_own(spark, monkeypatch):
    fits, fitted = [], als._fitted
    monkeypatch.setattr(als, "_fitted", lambda *a, **k: fits.append(fitted(*a, **k)) or fits[0])
    events = spread(spark, events=events_of(rating_log()))
    recipe = Recipe.of("als", {"factors": 4, "epochs": 2})
    model = SparkFitter(events, Training(), METADATA, 10**6).fit(recipe)
    solved = model.contents.own_route.scorer.query_vectors(model.returning_users())
    assert solved == pytest.approx(als._vectors(fits[0].userFactors, 120, 4), abs=1e-3)


def test_the_saved_model_is_the_ordinary_one(spark, tmp_path):
    recipe = Recipe.of("item-knn", {"recency": 0.5})
    fitter(spark, 10**6).fit(recipe).save(tmp_path / "model")
    theirs, ours = pipeline.load(tmp_path / "model"), holdouts(spark)[0].fitter.fit(recipe)
    assert_same_rows(theirs.recommend_all(5, titles=True), ours.recommend_all(5, titles=True))
    for request in ({}, {"history": ["i1"]}, {"genres": ["tea"]}):
        assert theirs.recommend(**request) == ours.recommend(**request)


def test_past_its_budget_a_model_keeps_the_newest_items_and_export_still_uses_all(spark):
    (here, there), recipe = holdouts(spark), Recipe.of("item-knn", {})
    cut, whole = fitter(spark, 700).fit(recipe), here.fitter.fit(recipe)
    assert len(cut.contents.histories.values) + len(cut.contents.passed.values) <= 700
    assert cut.history("u1", 99) == whole.history("u1", cut.contents.about["history_tail"]) != []

    smoke_test(fitter(spark, 0).fit(recipe).prepared())

    where = {"genre": ["Tea", "Toys"]}
    lists = lists_of(cut.without(["i1"]), there.parts.only("fitted"), 3, where, titles=False)
    assert_same_rows(
        pd.concat(as_blocks(lists)), whole.without(["i1"]).recommend_all(3, where=where)
    )


def test_the_tail_is_the_longest_that_fits():
    lengths = np.array([0, 1, 3, 3, 8])
    for budget in range(lengths.sum()):
        tail = longest_tail(lengths, budget)
        assert lengths.clip(max=tail).sum() <= budget < lengths.clip(max=tail + 1).sum()
    assert longest_tail(lengths, lengths.sum()) is None


def test_a_periods_study_has_the_same_events(spark):
    here, there = (replace(each, training=Training(min_item_events=9)) for each in holdouts(spark))
    again = SplitSettings(kind="random", seed=1)
    assert there.newest == here.newest
    ours, theirs = (h.as_it_was(START + 4 * DAY, again, "basket", False) for h in (here, there))
    assert len(ours.fitted) < len(here.fitted)
    for name, rows in theirs.parts.collected().items():
        assert_same_rows(rows, getattr(ours, name))
