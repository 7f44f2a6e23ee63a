"""Each log here can be predicted from one derived field, and by nothing else."""

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.data.descriptions import Metadata
from pipeline.data.frames import from_table
from pipeline.data.splits import SplitSettings, split
from pipeline.evaluation.metrics import mean_score
from pipeline.evaluation.names import Metric
from pipeline.fitting import Fitter
from pipeline.models.recipe import Recipe
from pipeline.recommender import Recommender
from pipeline.training import Training
from tests.logs import DAY, START, cases_for

USERS, LENGTH, ITEMS = 200, 6, 8
SHELVES = pd.DataFrame(
    {"item": [f"i{n}" for n in range(ITEMS)], "title": "", "category:shelf": list("ab") * 4}
)

RULES = {
    "previous_item_2": lambda past, now: (past[-2]["item"] + 1) % ITEMS,
    "previous_item.shelf": lambda past, now: 1 - past[-1]["item"] % 2,
    "previous_event.skipped": lambda past, now: past[-1]["skipped"],
    "play_count": lambda past, now: int(len(past) > 2),
    "time.hour": lambda past, now: now["time"] // 3600 % 2,
    "time.weekday": lambda past, now: (now["time"] // DAY) % 7,
    "device": lambda past, now: now["device"],
}


def log_by(rule):
    rng, rows = np.random.default_rng(0), []
    for user in range(USERS):
        past = []
        for step in range(LENGTH):
            now = {"user": user, "time": START + step * 7 * DAY + rng.integers(7 * DAY)}
            now |= {"skipped": rng.integers(2), "device": rng.integers(2)}
            past.append(now | {"item": rule(past, now) if step > 1 else rng.integers(ITEMS)})
        rows += past
    return pd.DataFrame(rows).assign(item=lambda log: "i" + log["item"].astype(str))


def fitted(field, events):
    settings = {"context": [field], "epochs": 12, "batches_per_epoch": 8, "factors": 8}
    settings |= {"learning_rate": 0.05, "dropout": 0, "recency": 2}
    return Fitter(events, Training(repeats=True, threads=1), Metadata(SHELVES)).fit(
        Recipe.of("fm", settings)
    )


@pytest.mark.parametrize("field", RULES)
def test_a_field_is_learned_and_survives_saving(field, tmp_path):
    events = from_table(log_by(RULES[field]), "basket", [field])
    parts = split(events, SplitSettings(kind="leave-one-out"), "basket")
    fitted(field, parts.train).save(tmp_path / "model")
    model = Recommender.load(tmp_path / "model")
    cases = cases_for(model, parts.train, parts.validation)
    assert mean_score(model, cases, Metric("hr", 1)) > 0.8


def test_an_outcome_describes_the_previous_event_and_never_the_target():
    field = "previous_event.skipped"
    log = log_by(lambda past, now: now["skipped"])
    parts = split(from_table(log, "basket", [field]), SplitSettings(kind="leave-one-out"), "basket")
    model = fitted(field, parts.train)
    cases = cases_for(model, parts.train, parts.validation)
    assert mean_score(model, cases, Metric("hr", 1)) < 0.6


def test_a_users_last_outcome_is_stored_and_a_request_can_replace_it(tmp_path):
    field, log = "previous_event.skipped", log_by(RULES["previous_event.skipped"])
    fitted(field, from_table(log, "basket", [field])).save(tmp_path / "model")
    model, last = pipeline.load(tmp_path / "model"), log["skipped"][LENGTH - 1]
    assert model.recommend(0, 1).ids == [f"i{last}"]
    assert model.recommend_all(1).set_index("user")["item"]["0"] == f"i{last}"
    assert model.recommend(0, 1, context={field: 1 - last}).ids == [f"i{1 - last}"]


def test_a_play_count_above_any_fitted_one_is_the_highest(log):
    model = pipeline.fit(log, "fm", context=["play_count"], epochs=1)
    assert len(model.recommend("u0", history=["i50"] * 999)) == 10
