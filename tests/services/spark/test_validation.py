"""The measurements and refusals that need all buckets match those of one machine."""

import pytest

from pipeline import RecmillError
from pipeline.data.ingestion import as_events, get_recent_ids
from pipeline.data.leakage import count_context_values, measure_item_dependence
from pipeline.data.log import read_log
from pipeline.data.settings import DataSettings
from pipeline.data.splits import SplitSettings
from pipeline.data.validation.profile import Profile
from pipeline.data.validation.settings import ValidationSettings
from pipeline.spark import ingestion, log
from pipeline.spark.profile import profile_of
from pipeline.spark.splits import split
from pipeline.spark.validation import validate_events
from tests.data.test_leakage import make_events
from tests.logs import DAY, START, shop_log

pytestmark = pytest.mark.usefixtures("in_folder")


def read_on_both_engines(spark, rows, **settings):
    rows.to_csv("data/log.csv", index=False)
    columns = {name: name for name in ("user", "item", "time")}
    data = DataSettings(events="data/log.csv", columns=columns, ties="basket", **settings)
    return data, read_log(data), log.read_log(spark, data, 1000)


def test_spark_measures_context_and_recent_ids_like_pandas(spark):
    context = ["brand_missing_at_random", "device"]
    data, local, distributed = read_on_both_engines(spark, make_events(900), context=context)
    local_events = as_events(local.rows, data)
    events = ingestion.as_events(distributed.rows, data, of_ratings=False).kept()
    expected = measure_item_dependence(count_context_values(local_events))
    assert measure_item_dependence(ingestion.collect_context_counts(events)) == expected
    recent_items = ingestion.collect_recent_ids(events, START + 2 * DAY)["item"]
    assert sorted(recent_items) == sorted(get_recent_ids(local_events, START + 2 * DAY)["item"])


def test_spark_treats_equal_times_as_no_order(spark):
    rows = shop_log().assign(time=START)
    data, local, distributed = read_on_both_engines(spark, rows, context=["time.hour"])
    assert profile_of(distributed, data) == Profile.of(local, data)
    events = ingestion.as_events(distributed.rows, data, of_ratings=False).kept()
    assert ingestion.collect_context_counts(events) == {}
    with pytest.raises(RecmillError, match="no user has events at two different times"):
        split(events, SplitSettings(kind="temporal"), "basket", of_ratings=False)


def test_spark_split_refuses_held_out_users_without_history(spark):
    rows = shop_log().assign(time=START)
    rows.loc[0, "time"] += DAY
    data, _, distributed = read_on_both_engines(spark, rows)
    events = ingestion.as_events(distributed.rows, data, of_ratings=False).kept()
    with pytest.raises(RecmillError, match="users with training events"):
        split(events, SplitSettings(kind="random", seed=1), "basket", of_ratings=False)


def test_spark_expectation_reads_numbers_as_text(spark):
    expectation = {"type": "expect_column_values_to_not_be_in_set", "column": "item"}
    settings = ValidationSettings(expectations=[expectation | {"value_set": [7]}])
    events = spark.createDataFrame([("007",), ("7",)], "item string")
    findings = validate_events(events, 2, settings)
    assert [each.observed for each in findings if not each.passed] == ["1 of 2 rows fail"]
