"""What every model in the registry must do. A new model is tested here without being named."""

import json
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.data.descriptions import Metadata
from pipeline.data.events import merged
from pipeline.data.frames import metadata_from_table
from pipeline.evaluation.report import evaluate
from pipeline.fitting import Fitter
from pipeline.imports import copy_used
from pipeline.models import tables, topk
from pipeline.models.recipe import Recipe
from pipeline.models.registry import MODELS, RATERS, model_class
from pipeline.training import Training
from pipeline.tuning.variant import Variant
from tests.logs import DAY, START, cases_for, leave_one_out, shop_items, shop_log, table

QUICK = {"epochs": 6, "batches_per_epoch": 8, "factors": 16, "learning_rate": 0.02}
# `shop_log` has no popular items, repeats or ratings, so these are scored on `make_bestseller_log`.
NEEDS_BESTSELLER_LOG = ("popularity", "buy-again", *RATERS)
IGNORES_EVENTS = ("random", "global-mean")
NOTHING_TO_TUNE = ("random", "global-mean", "surprise")


@dataclass
class Subject:
    """A model with quick settings, which is given whatever it needs."""

    name: str
    settings: dict

    @property
    def needs(self):
        return model_class(self.name).needs

    @property
    def repeats(self):
        return "repeats" in self.needs

    def items(self, log):
        if not {"text", "categories"} & set(self.needs):
            return None
        ids = log["item"].astype(str)
        items = shop_items().set_index("item").reindex(sorted(set(ids) - {"lone"}))
        return items.assign(genre=items["genre"].fillna("Tea").map(lambda g: [g])).reset_index()

    def rated(self, log):
        if "ratings" not in self.needs or "rating" in log:
            return log
        hashes = pd.util.hash_pandas_object(log[["user", "item"]].astype(str), index=False)
        return log.assign(rating=1.0 + hashes % 5)

    def fit(self, log, **settings):
        if "order" in self.needs and "time" not in log:
            log = log.assign(time=log["item"].factorize(sort=True)[0])
        settings = {"threads": 1} | self.settings | settings
        return pipeline.fit(self.rated(log), self.name, items=self.items(log), **settings)

    def fit_events(self, events):
        items = self.items(events)
        metadata = None if items is None else Metadata(metadata_from_table(items, "item"))
        fitter = Fitter(self.rated(events), Training(threads=1, repeats=self.repeats), metadata)
        return fitter.fit(Recipe.of(self.name, self.settings))


@pytest.fixture(scope="module", params=[*MODELS, "fm without a user"])
def model(request):
    name, _, without_user = request.param.partition(" ")
    settings = {key: QUICK[key] for key in QUICK.keys() & model_class(name).model_fields}
    if name == "mf":  # Plain gradient descent takes larger steps, and more of them, than Adam.
        settings = {"factors": 16}
    if name in RATERS and "epochs" in settings:
        settings["epochs"] = 1
    if "text" in model_class(name).needs:
        settings["encoder"] = request.getfixturevalue("encoder")
    return Subject(name, settings | ({"user": False} if without_user else {}))


@pytest.fixture(scope="module")
def parts():
    return leave_one_out(shop_log())


@pytest.fixture(scope="module")
def fitted(model, parts):
    return model.fit_events(merged(parts.train, parts.validation))


@pytest.fixture(scope="module")
def cases(fitted, parts):
    return cases_for(fitted, merged(parts.train, parts.validation), parts.test)


def saved_bytes(recommender, folder):
    recommender.save(folder)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def make_bestseller_log(ends_with_repeat):
    """Six items are popular and rated highly. A user's last event is one of them, or a repeat."""
    rng = np.random.default_rng(0)
    bestsellers = np.arange(10, 120, 20)
    other_items = np.setdiff1d(np.arange(120), bestsellers)
    rows = []
    for user in range(150):
        *popular_items, unseen_bestseller = rng.choice(bestsellers, 4, replace=False)
        rare_items = rng.choice(other_items, 6, replace=False)
        target = rare_items[0] if ends_with_repeat else unseen_bestseller
        for day, item in enumerate([*rng.permutation([*popular_items, *rare_items]), target]):
            rating = rng.integers(1, 3) + (3 if item in bestsellers else 0)
            rows.append((f"u{user}", f"i{item}", START + day * DAY, rating))
    return pd.DataFrame(rows, columns=["user", "item", "time", "rating"])


def test_it_finds_the_next_item(model, fitted, cases):
    if model.name in NEEDS_BESTSELLER_LOG:
        parts = leave_one_out(make_bestseller_log(ends_with_repeat=model.repeats))
        train_events = merged(parts.train, parts.validation)
        fitted = model.fit_events(train_events)
        cases = cases_for(fitted, train_events, parts.test)
    hit_rate = evaluate(fitted, cases, [10], 120).scores["hr_at_10"]
    # Chance is 0.09.
    if model.name in IGNORES_EVENTS:
        assert hit_rate < 0.2
    else:
        assert hit_rate > 0.8


def test_it_has_a_valid_search_space(model):
    assert model.name in NOTHING_TO_TUNE or Variant(model=model.name, trials=1).space


def test_row_numbers_never_leak(model):
    small = model.fit(pd.DataFrame({"user": [10, 20, 30, 30], "item": [10, 20, 30, 10]}))
    answer = small.recommend(0)
    assert (answer.source, answer.unknown) == ("popularity", {"user": ["0"]})
    assert answer.ids == ["10", "20", "30"]
    assert small.recommend(10) == small.recommend("10")
    assert small.recommend("010").unknown == {"user": ["010"]}


def test_nobody_gets_the_popular_list(model, fitted, parts):
    popularity = pipeline.fit(merged(parts.train, parts.validation), "popularity")
    nobody = fitted.recommend(history=[])
    assert (len(nobody.ids), nobody.source) == (10, "popularity")
    if "ratings" in model.needs:
        # A rating model scales each count by a fraction for the item's ratings.
        counts = {item.id: item.score for item in popularity.rank(nobody.ids)}
        assert all(0 < item.score < counts[item.id] for item in nobody)
    else:
        assert nobody.ids == popularity.recommend().ids
    strange = fitted.recommend("nobody", history=["nothing"])
    assert (strange.items, strange.source) == (nobody.items, "popularity")
    assert strange.unknown == {"user": ["nobody"], "history": ["nothing"]}


def test_a_bare_history_is_answered_and_its_source_named(model, fitted, parts):
    answer = fitted.recommend(history=["i1", "i2"], k=3)
    needs_user = fitted.contents.own_route.scorer.n_users is not None
    assert answer.source == ("item-knn" if needs_user else model.name)
    assert bool({"i1", "i2"} & set(answer.ids)) == model.repeats
    if model.name == "popularity":
        counts = merged(parts.train, parts.validation)["item"].value_counts().drop(["i1", "i2"])
        assert [item.score for item in answer] == counts[answer.ids].tolist() == counts[:3].tolist()
    elif model.name == "buy-again":
        assert answer.ids[:2] == ["i2", "i1"]
    else:
        assert all(int(item[1:]) < 20 for item in answer.ids)


def test_a_user_who_has_seen_everything_gets_nothing_new(model):
    small = model.fit(table("all x 1", "all y 2", "all z 3", "some x 1"))
    assert len(small.recommend("all")) == 3 * model.repeats
    assert sorted(small.recommend("some").ids) == ["x"] * model.repeats + ["y", "z"]
    assert set(small.recommend_all()["user"]) == {"some", *["all"] * model.repeats}


@pytest.mark.parametrize("who", [{"user": "u0"}, {"history": ["i1"]}, {"genres": ["tea"]}, {}])
def test_rules_hold_on_every_path(fitted, who):
    ranked = fitted.recommend(**who, k=1000).ids
    assert len(set(ranked)) == len(ranked) >= 109
    assert fitted.recommend(**who, exclude=ranked[:3]).ids == ranked[3:13]
    allowed = fitted.recommend(**who, allow=ranked[50:53], exclude=ranked[50:51])
    assert allowed.ids == ranked[51:53]
    assert fitted.recommend(**who, allow=[]).ids == []
    varied = fitted.without(ranked[:3]).recommend(**who, diversity=0.5, explain=True)
    assert (len(set(varied.ids) - set(ranked[:3])), varied.ids[0]) == (10, ranked[3])
    had = {*who.get("history", ()), *(entry.id for entry in fitted.history(who.get("user"), 99))}
    assert {reason.id for item in varied for reason in item.because} <= had


def test_the_repeat_setting_decides_about_seen_items(model):
    log = table("a A 1", "a B 2", "a A 3", "b C 1")
    assert sorted(model.fit(log, repeats=True).recommend("a").ids) == ["A", "B", "C"]
    if model.repeats:
        with pytest.raises(pipeline.RecmillError, match="needs `repeats` to be true"):
            model.fit(log, repeats=False)
    else:
        assert model.fit(log).recommend("a").ids == ["C"]


def test_users_below_the_minimum_keep_their_history(model):
    log = pd.concat([shop_log(users=30), table("rare i1 2024-01-01", "rare lone 2024-01-02")])
    filtered = model.fit(log, min_user_events=3)
    listed = filtered.recommend("rare", k=1000)
    assert listed == filtered.recommend(history=["i1"], k=1000)
    assert {"i1", "lone"} & set(listed.ids) == ({"i1"} if model.repeats else set())


def test_guests_count_towards_popularity_only(model):
    log = shop_log(users=30)
    guests = log.assign(user=None, item=np.where(log.index % 4, "i0", "theirs"))
    is_network = "sampling" in model_class(model.name).model_fields
    brief = {"epochs": 1, "sampling": "popularity"} if is_network else {}
    served = model.fit(pd.concat([log, guests, log.head(2).assign(user="(guest) 17")]), **brief)
    assert served.recommend(k=2).ids == ["i0", "theirs"]
    assert set(served.recommend_all(1)["user"]) == set(log["user"])


def test_a_batch_equals_single_calls(fitted):
    lists = fitted.recommend_all(k=5)
    assert list(lists) == ["user", "item", "rank", "score"]
    for user in ("u0", "u77", "u149"):
        rows, single = lists[lists["user"] == user], fitted.recommend(user, k=20)
        assert rows["rank"].tolist() == [1, 2, 3, 4, 5]
        # Items that tie to rounding may change places.
        scores = pd.Series({item.id: item.score for item in single})
        for expected in (scores[:5], scores[rows["item"]]):
            assert rows["score"].tolist() == pytest.approx(expected.tolist(), rel=1e-3, abs=1e-5)


def test_pairs_get_the_scores_that_lists_do(model, fitted, cases, monkeypatch):
    scorer, queries = fitted.contents.own_route.scorer, fitted.with_seen(cases.queries[:9])
    rows, items = np.random.default_rng(0).integers([9, 120], size=(50, 2)).T
    # The default `score_pairs` indexes `score` of a block of queries. It is therefore compared
    # with one query at a time, and made to use several blocks.
    expected = np.vstack([scorer.score(queries[row : row + 1]) for row in range(9)])[rows, items]
    monkeypatch.setattr(topk, "_BLOCK_CELLS", 4 * scorer.n_items)
    is_close = np.isclose(scorer.score_pairs(queries, rows, items), expected, rtol=1e-3, atol=1e-5)
    # A blend scores by its retrievers' ranks, which rounding swaps for items that tie.
    assert is_close.mean() >= (0.7 if model.name == "blend" else 1)


def test_the_evaluation_batch_size_changes_nothing(fitted, cases, monkeypatch):
    whole = evaluate(fitted, cases, [3], 120)
    monkeypatch.setattr(tables, "_TILE_ROWS", 37)
    assert evaluate(fitted, cases, [3], 120).summary == whole.summary


def test_test_rows_do_not_reach_the_weights(model, fitted, log, tmp_path):
    last = log.groupby("user")["time"].idxmax()
    log.loc[last, "item"] = np.where(last % 5 == 0, "never seen", "i0")
    parts = leave_one_out(log)
    other = model.fit_events(merged(parts.train, parts.validation))
    assert saved_bytes(fitted, tmp_path / "a") == saved_bytes(other, tmp_path / "b")


def test_one_seed_gives_the_same_bytes_on_several_threads(model, tmp_path):
    log = shop_log(users=600, items=600)
    brief = {"epochs": 1} if "epochs" in model.settings else {}
    first, second = (model.fit(rows, threads=2, **brief) for rows in (log, log[::-1]))
    assert saved_bytes(first, tmp_path / "a") == saved_bytes(second, tmp_path / "b")


def test_it_answers_the_same_after_saving(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    loaded = pipeline.load(tmp_path / "model")
    assert loaded.recommend_all().equals(fitted.recommend_all())
    assert loaded.recommend(history=["i3"]) == fitted.recommend(history=["i3"])
    suffixes = {path.suffix for path in (tmp_path / "model").iterdir()}
    assert suffixes == {".json", ".parquet", ".safetensors"}


def test_the_code_that_is_shipped_serves_it_with_no_training_library(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    copy_used("pipeline.serving.service", tmp_path)
    script = """
import json, sys
sys.modules.update(torch=None, numba=None, sentence_transformers=None, sklearn=None)
import pipeline
print(json.dumps([pipeline.__file__, pipeline.load("model").recommend("u0", history=["i50"]).ids]))
"""
    source, ids = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))
    assert source.startswith(str(tmp_path))
    assert ids == fitted.recommend("u0", history=["i50"]).ids


@pytest.mark.parametrize("size", [1, 10])
def test_an_identity_matrix_gives_finite_scores(model, size):
    lists = model.fit(pd.DataFrame({"user": range(size), "item": range(size)})).recommend_all()
    assert len(lists) == size * (size - 1 + model.repeats)
    assert np.isfinite(lists["score"]).all()


def test_a_pair_that_occurs_twice_is_listed_once_or_not_at_all(model):
    twice = table("a x", "a y", "b x", "b z", "c z", "a x").assign(rating=[2, 2, 1, 3, 4, 5])
    lists = model.fit(twice).recommend_all()
    assert sorted(lists["item"][lists["user"] == "a"]) == ["x", "y"] * model.repeats + ["z"]
    assert np.isfinite(lists["score"]).all()
