"""Logs whose times give no order, and splits that leave nothing to predict from."""

import pandas as pd
import pytest

import pipeline
from pipeline import RecmillError
from pipeline.data.frames import from_table
from pipeline.data.ingestion import as_events
from pipeline.data.log import read_log
from pipeline.data.settings import DataSettings
from pipeline.data.splits import SplitSettings, split
from pipeline.onboarding.protocol import choose_split
from pipeline.onboarding.shape import Shape
from tests.logs import DAY, START, shop_log

LOG = shop_log()
USER_NUMBERS = LOG["user"].str[1:].astype(int)
EQUAL_TIMES = LOG.assign(time=START)
TEMPORAL = SplitSettings(kind="temporal", test_days=20, validation_days=20)


def ingest(log, **settings):
    log.to_csv("data/log.csv", index=False)
    columns = {name: name for name in log}
    data = DataSettings(events="data/log.csv", columns=columns, **{"ties": "basket"} | settings)
    return as_events(read_log(data).rows, data)


@pytest.mark.usefixtures("in_folder")
@pytest.mark.parametrize(
    "log",
    [
        pytest.param(EQUAL_TIMES, id="one time"),
        pytest.param(LOG.assign(time=START + USER_NUMBERS * DAY), id="one time per user"),
        pytest.param(EQUAL_TIMES.assign(basket=LOG["user"]), id="one order per user"),
        pytest.param(EQUAL_TIMES.assign(basket=LOG.index // 3), id="several orders per user"),
    ],
)
def test_ingestion_treats_equal_times_as_no_order(log):
    events = ingest(log)
    settings = SplitSettings.parse(choose_split(events, None, "rank").settings["split"])
    parts = split(events, settings, "basket")
    assert settings.kind == "random"
    assert not Shape.of(events).has_order
    assert parts.test["user"].isin(parts.train["user"]).all()


@pytest.mark.usefixtures("in_folder")
@pytest.mark.parametrize("settings", [{"ties": "file-order"}, {"rows_in_order": True}], ids=str)
def test_ingestion_orders_equal_times_by_row_if_configured(settings):
    assert ingest(EQUAL_TIMES, **settings)["step"].max() == 11


def test_fit_treats_equal_times_as_no_order():
    with pytest.raises(RecmillError, match="sasrec needs"):
        pipeline.fit(EQUAL_TIMES, "sasrec")


@pytest.mark.parametrize("kind", ["leave-one-out", "temporal"])
def test_split_refuses_an_ordered_kind_for_equal_times(kind):
    with pytest.raises(RecmillError, match="no user has events at two different times"):
        split(from_table(EQUAL_TIMES, "basket", []), SplitSettings(kind=kind), "basket")


def test_split_refuses_held_out_users_without_history():
    log = pd.concat([EQUAL_TIMES, LOG[:1].assign(time=START + DAY)])
    settings = SplitSettings(kind="random", seed=1)
    with pytest.raises(RecmillError, match=r"leaves 0 of \d+ \w+ users with training events"):
        split(from_table(log, "basket", []), settings, "basket")


def test_split_accepts_sessions_that_lie_within_one_part():
    sessions = LOG.assign(time=START + USER_NUMBERS * DAY * 1.01 + LOG.index % 12)
    parts = split(from_table(sessions, "basket", []), TEMPORAL, "basket")
    assert not parts.test["user"].isin(parts.train["user"]).any()
