import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.blending import BlendHoldout, blended, ranker_of
from pipeline.data.events import merged
from pipeline.data.negatives import evaluation_candidates
from pipeline.evaluation.metrics import mean_score
from pipeline.evaluation.names import Metric
from pipeline.fitting import Fitter
from pipeline.holdout import Holdout
from pipeline.models.recipe import Recipe
from pipeline.training import Training
from tests.logs import DAY, START, cases_for, leave_one_out, shop_items

NDCG, TRAINING = Metric("ndcg", 10), Training(threads=1, repeats=True)
PARTS = [Recipe.of("buy-again", {"recency": 0}), Recipe.of("popularity", {})]


def two_kinds_of_user(predictable=True):
    """Users with long histories end on their commonest item, and the others on the hit."""
    rng, rows = np.random.default_rng(0), []
    for user in range(900):
        own, is_long = rng.integers(60), user % 2
        items = [own] * rng.integers(3, 8) + [99] * rng.integers(3)
        items += list(rng.integers(60, size=rng.integers(4) + is_long * rng.integers(20, 30)))
        last = [own if is_long else 99] * 2 if predictable else rng.integers(60, size=2)
        items = [*rng.permutation(items), *last]
        rows += [(user, item, START + DAY * n) for n, item in enumerate(items)]
    return leave_one_out(pd.DataFrame(rows, columns=["user", "item", "time"]))


def validated(parts, **settings):
    negatives = evaluation_candidates(parts.train, parts.validation, parts.train["item"], 9, 0)
    holdout = Holdout(parts.train, parts.validation, negatives, TRAINING)
    routes = [holdout.fitter.fit(part).contents.own_route for part in PARTS]
    recipe = Recipe.of("blend", {"retrievers": PARTS, "candidates": 15, "leaf_size": 5} | settings)
    return recipe, holdout, BlendHoldout(holdout, routes).curve(recipe, NDCG, lambda _: None)


def test_it_learns_whom_each_retriever_suits_and_that_outlasts_their_refit():
    parts = two_kinds_of_user()
    fitter = Fitter(events := merged(parts.train, parts.validation), TRAINING)
    retrievers = [fitter.fit(part) for part in PARTS]
    routes = [each.contents.own_route for each in retrievers]

    def tested(model):
        return mean_score(model, cases_for(model, events, parts.test), NDCG)

    def blend(**settings):
        recipe, _, fit = validated(parts, **settings)
        return tested(blended(fitter, recipe, routes, ranker_of(fit.recommender)))

    assert max(map(tested, retrievers)) < 0.85
    assert blend(trees=0) + 0.02 < blend(learning_rate=0.3)
    assert blend(learning_rate=0.3) > 0.95


def test_its_validation_score_is_not_flattered_by_what_it_has_learned():
    parts = two_kinds_of_user(predictable=False)
    _, holdout, fit = validated(parts, learning_rate=0.5, leaves=200, leaf_size=1)
    learned_on = mean_score(fit.recommender, holdout.cases_for(fit.recommender), NDCG)
    chance = (1 / np.log2(np.arange(2, 12))).sum() / 60
    assert fit.curve[0].validation == pytest.approx(chance, abs=0.02)
    assert learned_on > chance + 0.03


def test_it_joins_retrievers_that_know_different_users_and_items(log, encoder):
    retrievers = [
        {"model": "mf", "settings": {"epochs": 2}},
        {"model": "text", "settings": {"encoder": encoder}},
    ]
    model = pipeline.fit(log, "blend", items=shop_items(), retrievers=retrievers)
    assert len(model.recommend("u0", k=1000)) == 126 - 12
    visitor = model.recommend(history=["new1"], k=1000)
    assert (visitor.source, len(visitor)) == ("blend", 125)
    assert visitor.items[0].title.startswith("Tools")

    for_users = pipeline.fit(log, "blend", retrievers=retrievers[:1])
    assert for_users.recommend(history=["i1"]).source == "item-knn"


def test_a_context_value_that_only_set_aside_events_have_is_passed_over(log):
    log["device"] = np.where(log.index == 11, "tv", "phone")
    machine = {"model": "fm", "settings": {"context": ["device"], "epochs": 1}}
    model = pipeline.fit(log, "blend", retrievers=[machine])
    assert len(model.recommend("u0", context={"device": "tv"})) == 10


def test_a_bad_retriever_is_named(log):
    with pytest.raises(pipeline.RecmillError, match="did you mean 'ease'"):
        pipeline.fit(log, "blend", retrievers=[{"model": "eaze"}])
    with pytest.raises(pipeline.RecmillError, match="cannot hold another"):
        pipeline.fit(log, "blend", retrievers=[{"model": "blend"}])
