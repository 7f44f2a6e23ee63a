"""Executors in processes of their own, one of which is killed."""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from threading import Timer

import pytest

from benchmarks.executors import executors_under
from pipeline.data.descriptions import Metadata
from pipeline.data.splits import SplitSettings
from pipeline.evaluation.names import Metric
from pipeline.models.recipe import Recipe
from pipeline.spark.holdout import SparkHoldout
from pipeline.spark.negatives import drawn_negatives
from pipeline.spark.session import connected
from pipeline.spark.settings import SparkSettings
from pipeline.spark.splits import held_out, split
from pipeline.training import Training
from tests.logs import events_of, shop_log
from tests.services.spark.shares import spread


def fitted_and_scored(events, before_fit=lambda: None):
    parts = split(events, SplitSettings(kind="leave-one-out"), "basket", of_ratings=False)
    parts = held_out(parts, "test").kept()
    parts = (parts | drawn_negatives(parts, Training(), 9, 0)).together().kept()
    holdout = SparkHoldout(parts, Training(), Metadata())
    assert holdout.fitter.n_events == 150 * 11
    before_fit()
    model = holdout.fitter.fit(Recipe.of("als", {"factors": 4, "epochs": 8}))
    vectors = model.contents.own_route.scorer.item_vectors
    return holdout.ranking_report(model, [10], Metric("ndcg", 10)).scores, vectors


def with_and_without_a_kill(folder):
    os.chdir(folder)
    spark = connected(SparkSettings(master="local-cluster[2,1,1024]"))
    events = spread(spark, 4, events=events_of(shop_log()))
    undisturbed = fitted_and_scored(events)
    victim, _ = executors_under(os.getpid())
    disturbed = fitted_and_scored(events, Timer(1, victim.kill).start)
    was_killed = not victim.is_running()
    spark.stop()
    return undisturbed, disturbed, was_killed


def test_killing_an_executor_during_a_fit_changes_no_result(tmp_path):
    # A process has only one Spark.
    with ProcessPoolExecutor(1, get_context("spawn")) as apart:
        before, after, was_killed = apart.submit(with_and_without_a_kill, tmp_path).result()
    assert was_killed
    assert after[0] == before[0]
    assert after[1] == pytest.approx(before[1], abs=1e-6)
