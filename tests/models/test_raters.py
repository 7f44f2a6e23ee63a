"""The rating models, one by one, against arithmetic and against other libraries."""

import numpy as np
import pandas as pd
import pytest
import surprise
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import pipeline
from pipeline.data.ratings import Ratings
from pipeline.models.kernels.gibbs import Block, Side
from pipeline.models.least_squares import improved_at_cells
from pipeline.models.rating.posterior import _reduced
from pipeline.models.scorers.refitted import ALGORITHMS
from pipeline.models.threads import Workers
from tests.logs import DAY, START, leave_one_out, rating_log, shop_items, table

LOG = rating_log()


def rating(model, user, item, **more):
    return model.predict(pd.DataFrame([{"user": user, "item": item, **more}]))["rating"][0]


@given(st.lists(st.tuples(*[st.integers(0, 2)] * 3, st.integers(1, 5)), min_size=1, max_size=30))
def test_a_pairs_latest_ratings_are_averaged(rows):
    log = pd.DataFrame(rows, columns=["users", "items", "steps", "ratings"])
    ratings = Ratings.of({name: log[name].to_numpy() for name in log}, 3, 3)
    by_pair = log.groupby(["users", "items"])
    expected = log[log["steps"] == by_pair["steps"].transform("max")]
    expected = expected.groupby(["users", "items"])["ratings"].mean()
    assert list(zip(ratings.users, ratings.items, strict=True)) == list(expected.index)
    values = ratings.scale.mean + ratings.scale.spread * ratings.values
    np.testing.assert_allclose(values, expected, atol=1e-5)


@pytest.mark.parametrize("settings", [{}, {"min_rating": 3}])
def test_a_changed_rating_holds_even_if_it_is_low(settings):
    log = table("a x 1", "a x 2", "b y 1", "b y 2").assign(rating=[2, 5, 4, 1])
    model = pipeline.fit(log, "item-mean", **settings)
    assert [rating(model, "a", item) for item in "xyz"] == pytest.approx([5, 1, 3])


def test_the_rating_of_a_returned_item_counts():
    log = table("a x 1", "a y 2", "a y 3").assign(rating=[5, 1, None], weight=[1, 1, -1])
    assert rating(pipeline.fit(log, "item-mean"), "a", "y") == 1


def test_a_user_with_events_and_no_rating_gets_a_fallback():
    model = pipeline.fit(LOG.assign(rating=LOG["rating"].where(LOG["user"] != "u0")), "mf-rating")
    answers = model.predict({"user": ["u0", "stranger"], "item": "i1"})
    assert answers["fallback"].all()
    assert answers["rating"].nunique() == 1


def test_ids_of_any_type_and_missing_times_are_understood():
    model = pipeline.fit(LOG.assign(user=LOG["user"].str[1:]), "bayesian-fm", epochs=1)
    for users in ([1, "2", 3.0, 2.5], [1.0, 2.0, 3.0, 1e15]):
        answers = model.predict({"user": users, "item": "i1", "time": ["", "NULL", None, START]})
        assert answers["fallback"].tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"options": {"lr_all": 3}}, "svd diverged"),
        ({"algorithm": "knn-basic", "options": {"sim_options": "cosine"}}, "could not fit"),
    ],
)
def test_surprises_failures_are_named(settings, message):
    with pytest.raises(pipeline.RecmillError, match=message):
        pipeline.fit(LOG, "surprise", **settings)


def test_a_ranker_says_that_it_predicts_nothing():
    with pytest.raises(pipeline.RecmillError, match="ease ranks items, and predicts no ratings"):
        pipeline.fit(LOG, "ease").predict(LOG)


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ({"user": ["u1"]}, "the pairs have no 'item' column"),
        ({"user": ["u1"], "item": ["i1"], "time": ["soon"]}, "first in row 0: 'soon'"),
    ],
)
def test_bad_pairs_are_named(pairs, message):
    with pytest.raises(pipeline.RecmillError, match=message):
        pipeline.fit(LOG, "bayesian-fm", epochs=1).predict(pairs)


@pytest.mark.parametrize("side", ["item", "user"])
def test_neighbours_on_paper(side):
    model = pipeline.fit(LOG, f"{side}-knn-rating", neighbors=5, shrink=2, sharpness=1, damping=3)
    baseline = pipeline.fit(LOG, "biases").rater
    codes = [model.contents.users.encode(LOG["user"]), model.contents.items.encode(LOG["item"])]
    left = (LOG["rating"] - baseline.scale.mean) / baseline.scale.spread - baseline.own(*codes)
    cells = LOG.assign(left=left).pivot(
        index={"item": "user", "user": "item"}[side], columns=side, values="left"
    )
    products = cells.fillna(0).T @ cells.fillna(0)
    norms = np.sqrt(np.diag(products))
    cosines = (products / (np.outer(norms, norms) + 2)).mask(np.eye(len(norms), dtype=bool))
    links = cosines.where(cosines.rank(axis=1, ascending=False) <= 5)
    own, other = ("i7", "u3") if side == "item" else ("u3", "i7")
    weights = links.loc[own][cells.loc[other].notna()]
    assert weights.count()
    shift = (weights * cells.loc[other]).sum() / (weights.sum() + 3 * links.stack().mean())
    expected = rating(pipeline.fit(LOG, "biases"), "u3", "i7") + baseline.scale.spread * shift
    assert rating(model, "u3", "i7") == pytest.approx(expected, abs=1e-4)


def test_explicit_least_squares_reach_the_ridge_solution():
    rng = np.random.default_rng(0)
    cells = sparse.random_array((5, 40), density=0.5, format="csr", dtype=np.float32, rng=rng)
    fixed, vectors = rng.standard_normal((40, 4), np.float32), np.zeros((5, 4), np.float32)
    for _ in range(5):
        with Workers(2) as workers:
            vectors = improved_at_cells(vectors, fixed, cells, cells.data, np.full(5, 2), workers)
    seen = fixed[cells[[3]].indices]
    expected = np.linalg.solve(seen.T @ seen + 2 * np.eye(4), cells[[3]].data @ seen)
    np.testing.assert_allclose(vectors[3], expected, atol=1e-4)


def test_gibbs_draws_have_the_exact_posterior_of_a_linear_model(monkeypatch):
    rng = np.random.default_rng(0)
    features, rows = rng.standard_normal((8, 3)), rng.integers(8, size=40)
    targets, precisions = rng.standard_normal(40, np.float32), rng.uniform(1, 3, 40).astype("f4")
    side = Side(Block.of([sparse.csr_array(features)], rows, rows * 0), 0, 1, rng)
    monkeypatch.setattr(side, "_priors", lambda: (np.ones((1, 3), "f4"), np.full((1, 3), 20, "f4")))
    errors, draws = targets.copy(), []
    for _ in range(3000):
        side.resample(np.empty((0, 1), np.float32), errors, precisions)
        draws.append(side.weights[0].copy())
    design = features[rows]
    covariance = np.linalg.inv(design.T * precisions @ design + 20 * np.eye(3))
    mean = covariance @ (design.T @ (precisions * targets) + 20)
    np.testing.assert_allclose(np.mean(draws, axis=0), mean, atol=0.01)
    np.testing.assert_allclose(np.std(draws, axis=0), np.diag(covariance) ** 0.5, rtol=0.07)
    np.testing.assert_allclose(errors, targets - design @ draws[-1], atol=1e-3)


def test_the_mean_of_draws_is_cut_to_its_strongest_directions():
    left, right = np.random.default_rng(0).standard_normal((2, 12, 9), np.float32)
    users, strengths, items = np.linalg.svd(left.T @ right)
    reduced = _reduced(left, right, 3)
    np.testing.assert_allclose(
        reduced[0].T @ reduced[1], users[:, :3] * strengths[:3] @ items[:3], atol=1e-3
    )


def test_a_users_day_shifts_their_ratings_and_another_day_does_not():
    days, users = (LOG["time"] // DAY).to_numpy(), LOG["user"].factorize()[0]
    moody = LOG.assign(rating=LOG["rating"] + 2 * ((days - days[5] + users) % 3 == 0))
    model = pipeline.fit(moody, "bayesian-fm", epochs=3, factors=4)
    usual = rating(model, "u0", "i0")
    assert rating(model, "u0", "i0", time=LOG["time"][5]) > usual + 1
    assert rating(model, "u0", "i0", time=START + 99 * DAY) == usual
    assert rating(model, "u0", "i0", time="1970-01-01") == usual


def test_what_a_user_chose_to_rate_tells_of_their_taste():
    watched = LOG[LOG["user"].str[1:].astype(int) % 2 == LOG["item"].str[1:].astype(int) % 2]
    log = watched.assign(rating=np.where(watched["user"].str[1:].astype(int) % 2, 4.5, 1.5))
    log.loc[log["user"] == "u1", "rating"] = np.nan

    def guess(implicit):
        return rating(pipeline.fit(log, "bayesian-fm", epochs=6, implicit=implicit), "u1", "i0")

    assert guess(True) > guess(False) + 0.5


@pytest.mark.parametrize("name", ["bayesian-fm", "gat-rating"])
def test_an_item_with_no_events_is_rated_from_its_metadata(name):
    model = pipeline.fit(LOG, name, items=shop_items(60), epochs=8, threads=1)
    answers = model.predict(pd.DataFrame({"user": "u1", "item": ["new0", "new1"]}))
    assert not answers["fallback"].any()
    assert answers["rating"][0] > answers["rating"][1] + 0.2


@pytest.mark.parametrize("name", ["linear", "svr", "mlp"])
def test_no_feature_gives_its_rating_away(name):
    log = rating_log(users=400, items=1800, length=6)
    noise = log.assign(rating=np.random.default_rng(0).integers(1, 6, len(log)))
    assert pipeline.fit(noise, name).predict(noise)["rating"].std() < 0.4


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_surprise_answers_as_it_does_alone_and_again_after_loading(algorithm, tmp_path):
    options = {"n_epochs": 2} if algorithm.startswith("svd") else {}
    model = pipeline.fit(LOG, "surprise", algorithm=algorithm, options=options, seed=3)
    model.save(tmp_path / "model")
    ours = pipeline.load(tmp_path / "model").predict(LOG[::9])["rating"]
    assert ours.equals(model.predict(LOG[::9])["rating"])
    if algorithm == "normal":
        assert [ours.mean(), ours.std()] == pytest.approx(
            [LOG["rating"].mean(), LOG["rating"].std()], abs=0.15
        )
        return
    # Its results depend on the order of the rows.
    codes = [model.contents.items.encode(LOG["item"]), model.contents.users.encode(LOG["user"])]
    data = surprise.Dataset.load_from_df(
        LOG.take(np.lexsort(codes)).iloc[:, :3], surprise.Reader(rating_scale=(0.5, 5))
    )
    theirs = getattr(surprise, ALGORITHMS[algorithm])(**options)
    theirs.random_state = 3
    theirs.fit(data.build_full_trainset())
    expected = [theirs.predict(*pair).est for pair in LOG[::9].to_numpy()[:, :2]]
    np.testing.assert_allclose(ours, expected, atol=1e-4)


def test_surprise_ranks_events_against_sampled_negatives(log):
    parts, options = leave_one_out(log), {"n_factors": 10, "lr_all": 0.05}
    model = pipeline.fit(parts.train, "surprise", negatives=2, options=options)
    assert len(model.recommend_all().merge(parts.test, on=["user", "item"])) > 0.6 * len(parts.test)
    assert not model.rates


def test_a_rating_model_is_a_feature_of_a_blend():
    retrievers = [{"model": "als-rating"}, {"model": "popularity"}]
    blend = pipeline.fit(LOG, "blend", retrievers=retrievers, min_rating=3.5)
    lists = blend.recommend_all(k=3)
    numbers = lists["user"].str[1:].astype(int) + lists["item"].str[1:].astype(int) // 10
    assert (numbers % 2).mean() > 0.95
