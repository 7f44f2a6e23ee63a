"""The comparison with the last accepted export, across changes of settings and of format."""

import pandas as pd
import pytest

from pipeline import RecmillError
from pipeline.files import read_json, write_json
from pipeline.project import ACCEPTED
from tests.data.stages import validate_export, write_file
from tests.logs import orders

pytestmark = pytest.mark.usefixtures("in_folder")

EVENTS = orders(days=12, a_day=20).rename(
    columns={"Customer ID": "user", "SKU": "item", "Order Date": "time"}
)
UNDATED_COLUMNS = {"user": "user", "item": "item"}
RELEASED_FIELDS = ("reading", "rows", "unusable", "newest", "days", "whole", "newest_day")


def write_events(events, directory="data/events"):
    write_file(f"{directory}/log.csv", events.assign(created_at=events["time"]))


@pytest.mark.parametrize(
    "settings",
    [
        {"columns": UNDATED_COLUMNS | {"time": "created_at"}},
        pytest.param({"columns": UNDATED_COLUMNS}, marks=pytest.mark.slow),
        pytest.param({"events": "data/moved"}, marks=pytest.mark.slow),
        pytest.param({"timezone": "Asia/Tokyo"}, marks=pytest.mark.slow),
        pytest.param({"timezone": "America/Los_Angeles"}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_validate_compares_across_a_settings_change(settings):
    write_events(EVENTS)
    validate_export()
    directory = settings.get("events", "data/events")
    write_events(EVENTS[len(EVENTS) // 3 :], directory)
    with pytest.raises(RecmillError, match=r"(?s)not truncated.*has changed since"):
        validate_export(**settings)
    write_events(EVENTS, directory)
    validate_export(**settings)


def test_validate_passes_a_time_column_that_is_newly_configured():
    write_events(EVENTS)
    validate_export(columns=UNDATED_COLUMNS)
    validate_export()
    assert len(read_json(ACCEPTED)["profile"]["days"]) == 12


def test_validate_passes_one_export_timestamp_that_advances():
    write_events(EVENTS.assign(time="2024-04-01"))
    validate_export()
    write_events(pd.concat([EVENTS, EVENTS[:9].assign(user="new")]).assign(time="2024-04-02"))
    validate_export()
    assert read_json(ACCEPTED)["profile"]["rows"] == len(EVENTS) + 9


def test_validate_stops_timestamps_that_became_equal():
    write_events(EVENTS)
    validate_export()
    write_events(EVENTS.assign(time="2024-04-01"))
    with pytest.raises(RecmillError, match="failed validation"):
        validate_export()


def test_validate_compares_with_a_record_that_has_only_the_released_fields():
    write_events(EVENTS)
    validate_export()
    record = read_json(ACCEPTED)
    profile = {name: record["profile"][name] for name in RELEASED_FIELDS}
    write_json(ACCEPTED, record | {"profile": profile})
    write_events(EVENTS[:-50])
    with pytest.raises(RecmillError, match="not truncated"):
        validate_export()
    write_events(EVENTS)
    validate_export()
