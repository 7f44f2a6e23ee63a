import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pipeline
from pipeline.answering import likeness
from pipeline.answering.likeness import Likeness
from tests.logs import shop_log, table
from tests.shop import shop

numbers = st.lists(st.integers(0, 119), max_size=110)


def codes(answer):
    return [int(item[1:]) for item in answer.ids]


@given(numbers, numbers, st.none() | numbers, st.integers(0, 120), st.integers(1, 130))
def test_rules_only_strike_items_from_the_order_stored_lists_or_not(
    withheld, exclude, allow, most, k
):
    def named(numbers):
        return None if numbers is None else [f"i{number}" for number in numbers]

    everything = codes(shop("popularity").recommend("u3", 1000))
    kept = [
        n
        for n in everything
        if n not in withheld + exclude
        and n <= most
        and n in (everything if allow is None else allow)
    ]
    rules = {"exclude": named(exclude), "allow": named(allow), "where": {"price": {"max": most}}}
    for model in (shop("popularity"), PREPARED):
        assert codes(model.without(named(withheld)).recommend("u3", k, **rules)) == kept[:k]


PREPARED = shop("popularity").prepared()


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"genre": " TOYS"}, range(40, 60)),
        ({"Genre": ["tea", "Toys"], "price": {"min": 18, "max": 41}}, [18, 19, 40, 41]),
        ({"price": np.int64(7)}, [7]),
        ({"price": {7, 9}}, [7, 9]),
        ({"genre": []}, []),
    ],
)
def test_where(where, expected):
    assert sorted(codes(shop().recommend(k=200, where=where))) == list(expected)


def test_a_value_that_no_item_has_is_reported():
    answer = shop().recommend(where={"genre": ["Tea", "Cake"]})
    assert (len(answer), answer.unknown) == (10, {"where": ["Cake"]})


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"where": {"genres": "Tea"}}, "did you mean 'genre'"),
        ({"where": {"genre": {"min": 1}}}, "genre is a category"),
        ({"where": {"price": "cheap"}}, "price is a number"),
        ({"where": {"price": {"below": 3}}}, "`min` and `max`"),
        ({"where": "Tea"}, "`where` takes"),
        ({"usr": 2}, "'usr'"),
        ({"context": ["a"]}, "`context` takes"),
        ({"diversity": 2}, "`diversity`"),
    ],
)
def test_a_bad_rule_is_named(request_, message):
    with pytest.raises(pipeline.RecmillError, match=f"requests.1: .*{message}"):
        shop().recommend_batch([{}, request_])


def test_newer_events_follow_the_stored_ones():
    had = [entry.id for entry in shop().history("u0", 99)][::-1]
    assert had == shop_log().query("user == 'u0'")["item"].tolist()
    assert shop().prepared().recommend("u0", history=["i70"]) == shop().recommend(
        history=[*had, "i70"]
    )
    assert shop().history("nobody") == []


def test_diversity_keeps_the_best_and_reaches_other_shelves():
    plain, varied = (codes(shop().recommend(history=["i5"], k=5, diversity=d)) for d in (0, 0.9))
    assert plain[0] == varied[0]
    assert len({n // 20 for n in plain}) == 1
    assert len({n // 20 for n in varied}) > 2


@pytest.mark.parametrize("name", ["ease", "item-knn"])
def test_contributions_add_up_to_the_score(name):
    answer = shop(name, recency=1).recommend(history=["i3", "i4"], k=4, explain=True)
    assert answer.explanation == "contribution"
    for item in answer.items[:2]:
        assert sum(reason.weight for reason in item.because) == pytest.approx(item.score, rel=1e-4)


@pytest.mark.parametrize("name", ["als", "naive-bayes", "gf-cf"])
def test_other_models_reasons_are_called_similarities(name):
    answer = shop(name).recommend(history=["i3", "i4", "i90"], allow=["i5"], explain=True)
    assert answer.explanation == "similarity"
    assert [reason.id for reason in answer.items[0].because] == ["i4", "i3"]


def test_the_popular_list_claims_no_reasons():
    answer = shop("popularity").recommend("u0", explain=True)
    assert (answer.explanation, answer.items[0].because) == (None, [])


def test_similar_items_share_users_and_follow_the_rules():
    answer = shop().similar("i10", k=2)
    assert (answer.source, sorted(answer.ids)) == ("audience", ["i11", "i9"])
    assert shop().without(["i9"]).similar(
        "i10", 1, exclude=["i11"], where={"price": [8, 9, 11]}
    ).ids == ["i8"]
    assert [item.score > 0 for item in shop().similar("i10", k=30)] == [True] * 19 + [False] * 11
    strange = shop().similar("nothing")
    assert (strange.source, strange.unknown) == ("popularity", {"item": ["nothing"]})


def test_a_sample_of_a_large_audience_gives_nearly_its_cosine(monkeypatch):
    had = np.random.default_rng(0).random((4000, 1)) < [0.9, 0.5, 0.02]
    contents = pipeline.fit(
        pd.DataFrame(np.argwhere(had), columns=["user", "item"]), "popularity"
    ).contents
    sizes, every = had.sum(axis=0), np.arange(3)
    exact = had.T.astype(int) @ had / np.sqrt(np.outer(sizes, sizes))
    assert Likeness(contents).between(every, every) == pytest.approx(exact, abs=0.07)
    monkeypatch.setattr(likeness, "_MOST_USERS", 4000)
    assert Likeness(contents).between(every, every) == pytest.approx(exact)


def test_ranking_orders_what_it_can_and_hands_back_the_rest():
    model = shop().without(["i7"]).without(["gone"])
    answer = model.rank(
        ["i90", "new", "i4", "i7", "gone", "i5", "i90", "i6"], history=["i4"], exclude=["i6"]
    )
    assert (answer.ids, answer.unranked) == (["i5", "i90"], ["new", "i4"])
    assert answer.unknown == {"candidates": ["new", "gone"]}
    assert model.rank(
        ["new", "i4", "i90"], history=["i4", "i90"], where={"genre": "Tea"}
    ).unranked == ["i4"]
    assert model.rank([]).ids == []


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("star wars", "i22"),
        ("STAR WRAS", "i22"),
        ("wars", "i22"),
        ("the matrix", "i21"),
        ("matrix 1999", "i21"),
        ("amelie", "i20"),
        ("boots 87", "i87"),
    ],
)
def test_titles_are_found_as_people_type_them(typed, found):
    assert shop().search(typed)[0].id == found


def test_a_search_follows_the_rules_and_may_find_nothing():
    assert shop().without(["i22"]).search("star wars") == []
    assert shop().search("tea", where={"price": 3})[0].id == "i3"
    assert [shop().search(text) for text in ("", "  ", "?!", "zzzzqq")] == [[]] * 4
    assert pipeline.fit(table("a kettle"), "popularity").search("ketle")[0].id == "kettle"


def test_every_users_lists_follow_the_rules():
    lists = shop().without(["i2"]).recommend_all(2, where={"price": [1, 2]}, titles=True)
    assert set(zip(lists["item"], lists["title"], strict=True)) == {("i1", "=1+1")}
