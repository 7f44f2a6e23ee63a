"""Each classic against its definition, worked out another way."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from sklearn.metrics.pairwise import cosine_similarity

import pipeline
from pipeline.data.histories import ages, by_recency
from pipeline.data.ragged import Ragged
from tests.logs import DAY, START, shop_items, small_logs, table

MATRIX = (np.random.default_rng(0).random((60, 12)) < 0.4).astype(float)
LOG = pd.DataFrame(np.argwhere(MATRIX), columns=["user", "item"])
FILMS = pd.DataFrame(
    {"item": list("abcde"), "genres": ["Crime|Drama", "Crime|Drama", "Drama|War", "Comedy", "War"]}
)


def scores(model, user=None, **request):
    listed = model.recommend(user, k=1000, **request)
    return pd.Series({item.id: item.score for item in listed})


def assert_scores(found, expected):
    assert found.to_numpy() == pytest.approx(expected[found.index.astype(int)], abs=2e-4)


def test_naive_bayes_is_the_odds_of_bayes_rule():
    model = pipeline.fit(LOG, "naive-bayes", smoothing=3, damping=0)
    fans = MATRIX.sum(axis=0)
    shares = (fans + 0.5) / (LOG["user"].nunique() + 1)
    given_candidate = (MATRIX.T @ MATRIX + 3 * shares[:, None]) / (fans + 3)
    odds = shares / (1 - shares) * (given_candidate / shares[:, None])[[2, 5]].prod(axis=0)
    assert_scores(scores(model, history=[2, 5]), np.log(odds))


def test_user_knn_sums_the_nearest_other_users():
    similarity = cosine_similarity(MATRIX)[7] * (np.arange(60) != 7)
    count = int((similarity >= np.sort(similarity)[-5] - 1e-9).sum())
    nearest = np.argsort(-similarity)[:count]
    model = pipeline.fit(LOG, "user-knn", neighbors=count, shrink=0)
    assert_scores(scores(model, 7), similarity[nearest] @ MATRIX[nearest])


def test_gf_cf_is_the_papers_filter():
    users, items = MATRIX.sum(axis=1).clip(1)[:, None] ** -0.5, MATRIX.sum(axis=0) ** -0.5
    graph = users * MATRIX * items
    leading = np.linalg.svd(graph)[2][:3].T
    ideal = items[:, None] * (leading @ leading.T) / items
    expected = MATRIX[7] @ (graph.T @ graph + 0.3 * ideal)
    assert_scores(scores(pipeline.fit(LOG, "gf-cf", factors=3), 7), expected)


def test_als_solves_its_least_squares_and_folds_a_history_in_the_same_way():
    log = LOG.assign(weight=np.random.default_rng(1).integers(1, 9, len(LOG)))
    model = pipeline.fit(log, "als", factors=4, epochs=60, alpha=2, l2=1, l2_scaling=0)
    vectors = pd.DataFrame(model.contents.own_route.scorer.item_vectors, model.contents.items.ids)
    vectors = vectors.loc[list(map(str, range(12)))].to_numpy()

    def solved(weights):
        confidence = 1 + 2 * np.log2(1 + weights)
        system = (vectors.T * confidence) @ vectors + np.eye(4)
        return vectors @ np.linalg.solve(system, (confidence * (weights > 0)) @ vectors)

    own = log[log["user"] == 7].set_index("item")["weight"].reindex(range(12), fill_value=0)
    assert_scores(scores(model, 7), solved(own.to_numpy()))
    unseen = own.idxmin()
    assert_scores(scores(model, 7, history=[unseen]), solved((own + (own.index == unseen)).values))
    assert_scores(scores(model, history=[3, 3, 4]), solved(np.bincount([3, 3, 4], minlength=12)))


@pytest.mark.parametrize("weights", [(100, 0.001), (1e-9, 1e-9)])
def test_als_learns_a_group_of_users_however_light_their_events(weights):
    groups = [(LOG + 100 * n).assign(weight=weight) for n, weight in enumerate(weights)]
    model = pipeline.fit(pd.concat(groups), "als", factors=4, epochs=3, l2=1)
    best = model.recommend_all(1).astype({"user": int, "item": int})
    assert (best["user"] // 100 == best["item"] // 100).all()
    assert best["score"].min() > 0.01


def test_genre_points_on_paper():
    model = pipeline.fit(table("u a", "v b", "v c"), "genre", items=FILMS, popularity=0)
    # Crime goes with drama always; drama with crime twice and with war once.
    stated = scores(model, genres=["crime"])
    assert stated.to_dict() == pytest.approx({"a": 1, "b": 1, "c": 0.5, "d": 0, "e": 0})
    assert scores(model, genres=[" DRAMA"])["e"] == pytest.approx(1 / 3)
    assert scores(model, "u").equals(scores(model, genres=["Crime", "Drama"]).drop("a"))
    assert model.recommend("u", genres=["comedy"]).ids[0] == "d"


@pytest.mark.parametrize("name", ["ease", "popularity"])
def test_any_model_answers_stated_genres_and_names_unknown_ones(name, log):
    model = pipeline.fit(log, name, items=shop_items())
    answer = model.recommend(genres=["toys", "Westerns"])
    assert (answer.source, answer.unknown) == ("genre", {"genres": ["Westerns"]})
    assert all(item.title.startswith("Toys i") for item in answer)
    assert model.recommend(genres=["Westerns"]).source == "popularity"


def test_shared_genres_raise_a_neighbour():
    log = table("u a", "u b", "u c", "u d")
    plain, boosted = (
        scores(pipeline.fit(log, "item-knn", items=FILMS, genre_boost=boost), history=["a"])
        for boost in (0, 3)
    )
    assert (boosted / plain).to_dict() == pytest.approx({"b": 4, "c": 2, "d": 1})


@pytest.mark.parametrize(
    ("name", "settings", "lack"),
    [
        ("genre", {}, "categories"),
        ("item-knn", {"genre_boost": 1}, "categories"),
        ("sasrec", {}, "an order"),
        ("text", {}, "titles or other text"),
        ("two-tower", {"rating_weight": 1}, "ratings"),
    ],
)
def test_a_model_says_what_the_data_lacks(name, settings, lack):
    with pytest.raises(pipeline.RecmillError, match=f"{name} needs .*{lack}"):
        pipeline.fit(LOG, name, **settings)


def test_buy_again_weighs_frequency_against_recency():
    log = table("a milk 1", "a milk 2", "a milk 3", "a jam 4", "b tea 1", "c tea 1", "c egg 2")
    assert pipeline.fit(log, "buy-again").recommend("a").ids == ["milk", "jam", "tea", "egg"]
    assert pipeline.fit(log, "buy-again", recency=2).recommend("a").ids[:2] == ["jam", "milk"]


def test_the_items_of_one_basket_are_equally_recent():
    log = table("u old 1", "u a 2", "u b 2", "u c 2").astype({"time": int})
    own = scores(pipeline.fit(log, "buy-again"), "u")
    assert own["a"] == own["b"] == own["c"] > own["old"]


def test_genres_are_found_by_name_and_stripped():
    wines = pd.DataFrame({"item": list("ab"), "vintage": "old", "Genre": ["Red | Dry", "White"]})
    answer = pipeline.fit(table("u a", "v b"), "ease", items=wines).recommend(genres=["dry"])
    assert (answer.ids[0], answer.unknown) == ("a", {})


def test_popularity_fades_and_the_fallback_finds_how_fast():
    days = np.concatenate([np.linspace(0, 300, 3000), np.linspace(290, 330, 1000), [9000]])
    items = ["classic"] * 3000 + ["craze"] * 1000 + ["mistyped"]
    log = pd.DataFrame({"user": range(len(days)), "item": items, "time": START + days * DAY})
    assert pipeline.fit(log, "popularity").recommend().ids[0] == "classic"
    faded = scores(pipeline.fit(log, "popularity", half_life=10))
    assert faded["craze"] == pytest.approx((0.5 ** (np.linspace(0, 40, 1000) / 10)).sum(), 1e-3)
    assert pipeline.fit(log, "ease").recommend().ids == ["craze", "classic", "mistyped"]


@given(small_logs)
def test_an_items_say_follows_the_moments_since_its_last_time(log):
    log = log.sort_values(["user", "time"]).reset_index(drop=True)
    users, items = (log[name].factorize()[0] for name in ("user", "item"))
    history = Ragged.from_pairs(users, items, users.max() + 1, time=log["time"].to_numpy(float))
    expected = log.groupby("user")["time"].rank(method="dense", ascending=False) - 1
    assert ages(history).tolist() == expected.tolist()
    says = (1 / (1 + expected)).groupby([users, items]).max().unstack(fill_value=0)
    assert by_recency(history, items.max() + 1, 1).toarray() == pytest.approx(says.to_numpy())


@pytest.mark.parametrize("name", ["popularity", "item-knn", "ease", "gf-cf", "naive-bayes", "fm"])
def test_ratings_weights_and_repeated_rows_leave_a_pair_one_positive(name):
    once = table("a x", "a y", "b x", "b z", "c z")
    twice = pd.concat([once, table("a x")]).assign(rating=[5, 2, 1, 3, 4, 5], weight=2)
    lists = [
        pipeline.fit(log, name).recommend_all().set_index(["user", "item"])["score"].sort_index()
        for log in (once, twice)
    ]
    assert lists[0].equals(lists[1])
