import numpy as np
import pytest

import pipeline
from pipeline.evaluation.report import evaluate
from tests.logs import cases_for, events_of, table

FITTED = events_of(table("a x 1", "a x 2", "a y 3", "b x 1", "b z 2", "c x 1"))
HELD_OUT = events_of(table("a x 4", "b y 3", "c new 2")).assign(step=9)


def summary(**settings):
    model = pipeline.fit(FITTED, "popularity", **settings)
    return evaluate(model, cases_for(model, FITTED, HELD_OUT), [10], 4).summary


def test_novelty_and_diversity_on_paper():
    lists = summary(repeats=True)["lists"]
    assert lists["novelty"] == pytest.approx(2 / 3 * np.log2(3))
    # x shares one of its three users with y and one with z, which share none.
    assert lists["diversity"] == pytest.approx(1 - 2 / 3**0.5 / 3)
    assert {"history": ["x", "z"], "targets": ["y"], "list": list("xyz")}.items() <= next(
        sample for sample in lists["samples"] if sample["hits"] == [False, True, False]
    ).items()


def test_targets_are_told_apart_by_activity_popularity_and_repeat():
    segments = summary(repeats=True)["segments"]
    targets = {name: segment["targets"] for name, segment in segments.items()}
    assert [targets[f"{third}_users"] for third in ("light", "medium", "heavy")] == [1, 1, 1]
    assert [targets[f"{part}_items"] for part in ("head", "middle", "tail", "new")] == [1, 0, 1, 1]
    hits = [segments[name]["metrics"]["hr_at_10"]["value"] for name in ("repeats", "first_times")]
    assert hits == [1, 0.5]
    assert "repeats" not in summary()["segments"]
