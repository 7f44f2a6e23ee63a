import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pipeline
from pipeline.data.corpus import Corpus
from pipeline.data.descriptions import Metadata
from pipeline.data.feedback import NEVER, cancelled_at
from pipeline.data.negatives import evaluation_candidates
from pipeline.evaluation.cases import Cases
from tests.logs import events_of, leave_one_out, table


def weighted(*rows):
    """Rows written as "user item time weight"; the user - is nobody."""
    log = pd.DataFrame(map(str.split, rows), columns=["user", "item", "time", "weight"])
    return log.assign(user=log["user"].mask(log["user"] == "-"))


def scores(model, **request):
    return {item.id: item.score for item in model.recommend(**request)}


@given(
    st.lists(
        st.tuples(st.sampled_from("ab"), st.sampled_from("xy"), st.integers(-3, 3)), min_size=1
    )
)
def test_returns_take_units_from_the_latest_purchases(rows):
    events = events_of(weighted(*(f"{u} {i} {t} {n}" for t, (u, i, n) in enumerate(rows))))
    expected, held = np.full(len(events), NEVER), {}
    for row in events.itertuples():
        units = held.setdefault((row.user, row.item), [])
        units += [row.Index] * int(row.weight)
        for _ in range(min(len(units), -int(row.weight))):
            if (purchase := units.pop()) not in units:
                expected[purchase] = row.step
    assert cancelled_at(events).tolist() == expected.tolist()


def test_what_is_not_positive_is_not_learned_but_is_seen(tmp_path):
    log = weighted(
        "a x 1 1", "a x 2 -1", "a y 3 0", "a z 4 1", "b x 1 2", "b x 2 -1", "b y 1 1", "b w 1 1"
    )
    pipeline.fit(log, "popularity").save(tmp_path / "model")
    model = pipeline.load(tmp_path / "model")
    assert scores(model) == {"w": 1, "x": 1, "y": 1, "z": 1}
    assert model.recommend("a").ids == ["w"]
    assert model.recommend_all()["item"].tolist() == ["w", "z"]


def test_low_ratings_count_only_as_seen():
    log = table("a x", "a y", "b y", "c z").assign(rating=[5, 2, 3, None])
    model = pipeline.fit(log, "popularity", min_rating=3)
    assert scores(model) == {"x": 1, "y": 1, "z": 1}
    assert model.recommend("a").ids == ["z"]


@pytest.mark.parametrize("name", ["ease", "item-knn"])
def test_guests_link_no_items(log, name):
    guests = pd.DataFrame({"user": None, "item": ["i0", "theirs"] * 99, "time": log["time"][0]})
    model = pipeline.fit(pd.concat([log, guests]), name)
    assert scores(model, history=["i0"], allow=["theirs"]) == {"theirs": 0}


def test_leave_one_out_holds_out_positive_baskets():
    log = weighted(
        "a p 1 1", "a q 2 1", "a r 3 0", "a s 4 1", "a s 5 -1", "b p 1 0", "b q 2 1", "- p 9 1"
    )
    parts = leave_one_out(log)
    assert parts.validation["item"].tolist() == ["q", "r"]
    assert parts.test["item"].tolist() == ["s", "s"]
    assert len(parts.train) == 4


def test_a_return_cancels_from_then_on_and_not_before():
    rows = ["a x 1 1", "a y 2 1", "a w 3 0", "a x 4 -1", "a z 5 1", "b w 1 1", "b y 1 1", "b z 1 1"]
    events = events_of(weighted(*rows, "b x 7 0", "- x 7 1"))
    fitted, held_out = events[events["time"] < 2], events[events["time"] >= 2]
    corpus = Corpus.build(fitted, Metadata())
    negatives = evaluation_candidates(fitted, held_out, fitted["item"], 5, 0)
    cases = Cases.build(corpus, fitted, held_out, negatives)

    def named(lists):
        return ["".join(corpus.items.ids[lists[[n]].pairs()[1]]) for n in range(len(lists))]

    assert list(cases.users.ids) == ["a"]
    assert named(cases.targets) == ["y", "z"]
    assert named(cases.queries.history) == ["x", "y"]
    assert named(cases.queries.seen) == ["x", "xywx"]
    assert negatives.empty


def test_a_weightier_event_teaches_more():
    rows = [f"u{n} {item} 1 {weight}" for n in range(30) for item, weight in (("a", 1), ("b", 50))]
    model = pipeline.fit(weighted(*rows), "fm", repeats=True, recency=0, epochs=3)
    assert model.recommend("u0").ids == ["b", "a"]
