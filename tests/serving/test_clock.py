"""Time-derived context in requests that do not give it."""

import json
import time
from datetime import datetime
from functools import cache
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest

import pipeline
from pipeline.answering.withheld import Withholding
from pipeline.cli.files import export
from pipeline.cli.lists import recommend
from pipeline.data.context import CLOCK_FIELDS, get_current_clock, with_clock
from pipeline.data.descriptions import Metadata
from pipeline.data.events import CONTEXT
from pipeline.data.frames import from_table
from pipeline.fitting import Fitter
from pipeline.models.recipe import Recipe
from pipeline.saved import MANIFEST
from pipeline.serving.live import Live
from pipeline.serving_files import CHAMPION
from pipeline.soundness import smoke_test
from pipeline.stages import fits, paths
from pipeline.stages.exchange import write_table
from pipeline.training import Training
from tests.logs import DAY, rating_log

TIMEZONE = "Asia/Tokyo"
MORNING = datetime.fromisoformat("2024-01-01T08:30+09:00").timestamp()
EVENING = datetime.fromisoformat("2024-01-01T20:30+09:00").timestamp()


@cache
def fit_hourly_model():
    """Every user has coffee in the morning and wine in the evening."""
    rows = [
        (f"u{user}", item, start + day * DAY)
        for user in range(20)
        for day in range(5)
        for item, start in (("coffee", MORNING), ("wine", EVENING))
    ]
    events = from_table(pd.DataFrame(rows, columns=["user", "item", "time"]), "basket", [])
    events = with_clock(events, ["time.hour"], TIMEZONE)
    settings = {"context": ["time.hour"], "epochs": 10, "factors": 8, "learning_rate": 0.05}
    fitter = Fitter(events, Training(repeats=True, threads=1), Metadata(timezone=TIMEZONE))
    return fitter.fit(Recipe.of("fm", settings | {"batches_per_epoch": 8, "dropout": 0}))


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(time, "time", mock := Mock(return_value=MORNING))
    return mock


@pytest.fixture
def live(tmp_path, monkeypatch, clock):
    monkeypatch.chdir(tmp_path)
    Path("params.yaml").write_text("name: shop\ntraining: {device: cpu}\n")
    fit_hourly_model().save(CHAMPION)
    return Live(CHAMPION, Withholding())


@pytest.mark.parametrize(("now", "expected"), [(MORNING, "coffee"), (EVENING, "wine")])
def test_every_interface_defaults_to_the_local_hour(live, connect, clock, capsys, now, expected):
    clock.return_value = now
    assert pipeline.load(CHAMPION).recommend("u1", 1).ids == [expected]
    assert connect().post("recommend", json={"user": "u1"}).json()["items"][0]["id"] == expected
    recommend(user="u1", as_json=True)
    assert json.loads(capsys.readouterr().out)["items"][0]["id"] == expected
    export("lists.csv", k=1)
    assert set(pd.read_csv("lists.csv")["item"]) == {expected}


def test_explicit_hour_overrides_the_default(live):
    assert live.served.model.recommend("u1", 1, context={"time.hour": 20}).ids == ["wine"]


def test_service_stores_new_lists_when_the_hour_changes(live, clock):
    clock.return_value = EVENING
    assert live.served.model.has_stale_lists
    live.refresh()
    assert not live.served.model.has_stale_lists
    assert live.served.model.recommend("u1", 1).ids == ["wine"]


def test_model_without_a_stored_timezone_has_no_default(live, clock):
    manifest = json.loads((CHAMPION / MANIFEST).read_text())
    del manifest["timezone"]
    (CHAMPION / MANIFEST).write_text(json.dumps(manifest))
    model = pipeline.load(CHAMPION)
    assert model.recommend("u1").items == model.recommend("u1", context={"time.hour": ""}).items


def test_smoke_test_does_not_depend_on_the_hour(live, clock):
    expected = smoke_test(fit_hourly_model()).tolist()
    clock.return_value = EVENING
    assert smoke_test(fit_hourly_model()).tolist() == expected


@pytest.mark.parametrize("timezone", ["UTC", "Asia/Kathmandu", "America/New_York"])
def test_current_clock_matches_the_clock_of_events(clock, timezone):
    events = pd.DataFrame({"time": [MORNING + step * 100_003 for step in range(300)]})
    for event in with_clock(events, list(CLOCK_FIELDS), timezone).to_dict("records"):
        clock.return_value = event["time"]
        assert get_current_clock(timezone) == {name: event[CONTEXT + name] for name in CLOCK_FIELDS}


def test_predict_defaults_to_the_current_time(clock):
    log = rating_log()
    model = pipeline.fit(log, "bayesian-fm", epochs=1, threads=1)
    pair = log[["user", "item", "time"]].head(1)
    clock.return_value = float(pair["time"].iloc[0])
    rating = model.predict(pair.drop(columns="time"))["rating"].iloc[0]
    assert rating == model.predict(pair)["rating"].iloc[0]
    assert rating != model.predict(pair.assign(time=pair["time"] + 9999 * DAY))["rating"].iloc[0]


@pytest.mark.parametrize(
    ("data", "expected"), [({"timezone": TIMEZONE}, TIMEZONE), ({"events": "log.csv"}, "UTC")]
)
def test_stages_fit_with_the_timezone_of_the_project(tmp_path, monkeypatch, data, expected):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fits, "param", {"data": data}.get)
    for path, table in {paths.ITEMS: Metadata().items, paths.USERS: Metadata().users}.items():
        write_table(path, table)
    assert fits.metadata().timezone == expected
