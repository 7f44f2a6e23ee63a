from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import label_ranking_average_precision_score, ndcg_score, top_k_accuracy_score

import pipeline
from pipeline.data.ragged import Ragged
from pipeline.evaluation.cases import Cases
from pipeline.evaluation.metrics import mean_score, per_query
from pipeline.evaluation.names import Metric
from pipeline.evaluation.ranking import ranks_in
from pipeline.evaluation.report import evaluate
from pipeline.models.scorers.counts import ItemScores
from pipeline.models.tables import Matrix
from pipeline.recommender import Recommender
from pipeline.saved import Route
from tests.logs import cases_for, events_of, leave_one_out, table


def measured(kind, k, scores, relevant):
    queries, items = np.nonzero(relevant)
    ranks = ranks_in(Matrix(scores), Ragged.from_pairs(queries, items, len(scores)), k)[0]
    return per_query(kind, k, queries, ranks).mean()


@given(st.integers(0, 10**6), st.integers(1, 14))
def test_a_target_ranks_behind_all_that_it_ties_with_however_long_the_tie(seed, k):
    rng = np.random.default_rng(seed)
    scores, relevant = rng.choice([-np.inf, 0, 1], (6, 30)), rng.random((6, 30)) < 0.5
    places = np.lexsort((relevant, -scores)).argsort() + 1.0
    expected = np.where(relevant & (places <= k) & (scores > -np.inf), places, np.inf)
    ranks = np.full(scores.shape, np.inf)
    ranks[relevant] = ranks_in(Matrix(scores), Ragged.from_pairs(*relevant.nonzero(), 6), k)[0]
    assert ranks.tolist() == expected.tolist()


@given(st.integers(0, 10**6), st.integers(1, 14))
def test_metrics_agree_with_scikit_learn(seed, k):
    rng = np.random.default_rng(seed)
    scores, targets = rng.random((8, 15)), rng.integers(15, size=8)
    one = np.eye(15, dtype=bool)[targets]
    several = one | (rng.random((8, 15)) < 0.2)
    assert measured("ndcg", k, scores, several) == pytest.approx(ndcg_score(several, scores, k=k))
    accuracy = top_k_accuracy_score(targets, scores, k=k, labels=range(15))
    assert measured("hr", k, scores, one) == pytest.approx(accuracy)
    assert measured("recall", k, scores, one) == pytest.approx(accuracy)
    assert measured("precision", k, scores, one) == pytest.approx(accuracy / k)
    # With one relevant item this is the reciprocal rank, and it too puts the target last in a tie.
    tied = scores.round(1)
    reciprocal = label_ranking_average_precision_score(one, tied)
    assert measured("mrr", 15, tied, one) == pytest.approx(reciprocal)


@pytest.fixture
def on_paper():
    """Popularity ranks A, B, C, D, E. The last field of a row is its time."""
    fitted = [
        f"f{n} {item} 0"
        for item, count in zip("ABCDE", range(6, 1, -1), strict=True)
        for n in range(count)
    ]
    fitted += ["x A 0", "y A 0", "y B 0"]
    held_out = ["x C 1", "x E 1", "y C 1", "y A 2", "z new 1", "z B 2"]
    events = events_of(table(*fitted, *held_out))
    fitted, held_out = events[events["time"] == 0], events[events["time"] > 0]
    model = pipeline.fit(fitted, "popularity")
    negatives = table("x D", "y E", "z C")
    return evaluate(model, Cases.build(model.contents, fitted, held_out, negatives), [2], 6)


def test_a_case_worked_out_on_paper(on_paper):
    # x has ranks 2 and 4 in one query; y has 1, then a seen item; z has a new item, then 2.
    second = 1 / np.log2(3)
    expected = {
        "hr_at_2": [1, 1 / 2, 1 / 2],
        "recall_at_2": [1 / 2, 1 / 2, 1 / 2],
        "precision_at_2": [1 / 2, 1 / 4, 1 / 4],
        "mrr_at_2": [1 / 2, 1 / 2, 1 / 4],
        "ndcg_at_2": [second / (1 + second), 1 / 2, second / 2],
        "sampled_ndcg_at_2": [1 / (1 + second), 1 / 2, 1 / 2],
    }
    assert on_paper.per_user["user"].tolist() == ["x", "y", "z"]
    for name, values in expected.items():
        assert on_paper.per_user[name].tolist() == pytest.approx(values)
        assert on_paper.scores[name] == pytest.approx(np.mean(values))
    assert on_paper.scores["coverage_at_2"] == 5 / 6
    assert on_paper.scores["sampled_coverage_at_2"] == 4 / 6


def test_targets_out_of_reach_are_counted_and_segments_given(on_paper):
    counts, segments = on_paper.summary["counts"], on_paper.summary["segments"]
    assert (counts["targets_unknown_to_model"], counts["targets_already_seen"]) == (1, 1)
    assert {name: segment["targets"] for name, segment in segments.items()}.items() >= {
        "known_users": 4,
        "history_only_users": 0,
        "users_without_history": 2,
        "new_items": 1,
    }.items()
    assert segments["known_users"]["metrics"]["hr_at_2"]["value"] == 3 / 4
    assert segments["new_items"]["metrics"]["hr_at_2"]["value"] == 0


def test_a_model_that_scores_everything_the_same_gets_nothing(log):
    parts = leave_one_out(log)
    contents = pipeline.fit(parts.train, "popularity").contents
    flat = Route("flat", ItemScores(np.zeros(120, np.float32)))
    model = Recommender(replace(contents, routes=[flat]))
    scores = evaluate(model, cases_for(model, parts.train, parts.validation), [10], 120).scores
    assert scores["hr_at_10"] == scores["sampled_hr_at_10"] == 0


@pytest.mark.parametrize("name", ["ndcg_at_3", "sampled_mrr_at_3"])
def test_tuning_sees_the_score_that_is_reported(log, name):
    parts = leave_one_out(log)
    model = pipeline.fit(parts.train, "ease")
    cases = cases_for(model, parts.train, parts.validation)
    assert (
        mean_score(model, cases, Metric.parse(name))
        == evaluate(model, cases, [3, 9], 120).scores[name]
    )


def test_the_measured_list_is_the_served_list(log):
    parts = leave_one_out(log)
    model = pipeline.fit(parts.train, "fm", epochs=2, threads=1)
    report = evaluate(model, cases_for(model, parts.train, parts.validation), [3], 120)
    served = [
        item in model.recommend(user, 3).ids
        for user, item in parts.validation[["user", "item"]].to_numpy()
    ]
    assert report.per_user["hr_at_3"].tolist() == served
    assert 0 < sum(served) < len(served)


def test_without_an_order_a_user_is_one_query():
    fitted, held_out = events_of(table("a x", "b y", "b z")), events_of(table("a y", "a z"))
    cases = cases_for(pipeline.fit(fitted, "ease"), fitted, held_out)
    assert cases.queries.history.lengths.tolist() == [1]
    assert cases.targets.lengths.tolist() == [2]


def test_a_history_holds_strictly_earlier_events_only():
    events = events_of(
        table("a p 1", "a q 2", "a r 2", "a s 3", "a t 4", "b q 1", "b r 1", "b t 1")
    )
    held = (events["user"] == "a") & events["item"].isin(pd.Series(["q", "r", "t"]))
    model = pipeline.fit(events[~held], "ease")
    history = cases_for(model, events[~held], events[held]).queries.history
    assert history.lengths.tolist() == [1, 4]
    assert model.contents.items.ids[history.pairs()[1]].tolist() == list("ppqrs")
