import numpy as np
import pytest
from scipy import stats

from pipeline.evaluation.statistics import (
    coverage_interval,
    mean_interval,
    paired_bootstrap,
    reach_of,
)


def test_the_interval_of_a_mean_agrees_with_scipy():
    values = np.random.default_rng(0).random(500)
    ours = mean_interval(values)
    expected = stats.norm.interval(0.95, values.mean(), stats.sem(values))
    assert (ours["low"], ours["high"]) == pytest.approx(expected)


def test_one_user_says_nothing():
    assert mean_interval(np.array([0.5])) == {"value": 0.5, "low": 0, "high": 1}


def test_coverage_has_the_jackknife_error():
    owners, items = np.repeat(np.arange(30), 3), np.random.default_rng(0).integers(100, size=90)
    without = np.array([len(set(items[owners != user])) / 100 for user in range(30)])
    ours = coverage_interval(*reach_of(owners, items, 100), 30, 100)
    assert ours["value"] == len(set(items)) / 100
    assert ours["high"] - ours["value"] == pytest.approx(1.96 * np.sqrt(29 * without.var()), 1e-3)


def test_the_paired_bootstrap_agrees_with_scipy():
    first, second = np.random.default_rng(0).integers(4, size=(2, 900)) / 3
    ours = paired_bootstrap(first, second)
    theirs = stats.bootstrap(
        (first - second,), np.mean, confidence_level=0.9, method="percentile", rng=0
    )
    assert (ours.low, ours.high) == pytest.approx(theirs.confidence_interval, abs=0.003)


def test_pairing_finds_a_small_steady_gain_and_none_in_a_tie():
    scores = np.random.default_rng(0).random(100)
    assert paired_bootstrap(scores + 0.001, scores).better
    assert paired_bootstrap(scores, scores + 0.001).worse
    tie = paired_bootstrap(scores, scores)
    assert not tie.better
    assert not tie.worse


def test_a_handful_of_users_prove_nothing():
    assert not paired_bootstrap(np.ones(4), np.zeros(4)).better
    assert not paired_bootstrap(np.zeros(4), np.ones(4)).worse
    assert paired_bootstrap(np.ones(5), np.zeros(5)).better
