"""One user with most of the events must not make evaluation or fitting quadratic."""

import tracemalloc

import numpy as np
import pandas as pd

import pipeline
from pipeline.data.splits import SplitSettings, split
from pipeline.evaluation.report import evaluate
from pipeline.evaluation.segments import events_by_item, segments_of
from pipeline.fitting import Fitter
from pipeline.models import voting
from pipeline.models.recipe import Recipe
from pipeline.training import Training
from tests.logs import DAY, START, cases_for, events_of, shop_log, table


def build_test_set(heavy_event_count):
    rng = np.random.default_rng(0)
    heavy_user = pd.DataFrame(
        {
            "user": "heavy",
            "item": [f"i{number}" for number in rng.integers(400, size=heavy_event_count)],
            "time": START + np.linspace(0, 11 * DAY, heavy_event_count),
        }
    )
    settings = SplitSettings(kind="temporal", test_days=1.5, validation_days=1)
    parts = split(events_of(pd.concat([shop_log(), heavy_user])), settings, "basket")
    model = Fitter(parts.train, Training(repeats=True, threads=1)).fit(Recipe.of("buy-again", {}))
    return model, cases_for(model, parts.train, parts.test)


def test_evaluate_memory_is_bounded_with_a_heavy_user():
    model, cases = build_test_set(20_000)
    tracemalloc.start()
    try:
        evaluate(model, cases, [10], 400)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 200e6


def test_cases_sample_only_the_heavy_users_queries():
    _, cases = build_test_set(20_000)
    query_counts = pd.Series(np.bincount(cases.owners), cases.users.ids)
    assert query_counts.pop("heavy") in range(100, 120)
    assert (query_counts == 2).all()


def test_repeat_segment_matches_a_search_of_each_history():
    model, cases = build_test_set(500)
    history = cases.queries.history
    expected = [
        item in history.values[history.starts[query] : history.ends[query]]
        for query, item in zip(*cases.targets.pairs(), strict=True)
    ]
    assert 0 < sum(expected) < len(expected)
    assert segments_of(model, cases, events_by_item(model.contents))["repeats"].tolist() == expected


def test_item_knn_learns_from_a_users_last_distinct_items(monkeypatch):
    monkeypatch.setattr(voting, "_MAX_USER_ITEMS", 2)
    log = table("a p 1", "a q 2", "a r 3", "a r 4")
    model = pipeline.fit(log, "item-knn").contents
    linked_codes = np.unique(model.own_route.scorer.weights.nonzero())
    assert set(model.items.ids[linked_codes]) == {"q", "r"}
