"""Each step gives the rows that the pandas engine gives."""

import gzip
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline import RecmillError
from pipeline.data import negatives
from pipeline.data.events import merged
from pipeline.data.filters import fitted_rows
from pipeline.data.ingestion import as_events, as_stored
from pipeline.data.log import read_log
from pipeline.data.settings import DataSettings
from pipeline.data.splits import SplitSettings, split
from pipeline.data.validation.profile import Profile
from pipeline.data.validation.settings import ValidationSettings
from pipeline.data.validation.suite import of_events, validate
from pipeline.spark import ingestion, log, splits
from pipeline.spark.negatives import drawn_negatives
from pipeline.spark.profile import profile_of
from pipeline.spark.tables import read_here, read_rows, read_tables, write_tables
from pipeline.spark.validation import validate_events
from pipeline.training import Training
from tests.logs import DAY, ORDER_COLUMNS, START, events_of, orders, shop_log
from tests.services.spark.shares import assert_same_rows, spread

COLUMNS = {name: name for name in ("user", "item", "time", "rating", "weight", "basket")}


@st.composite
def messy_logs(draw):
    """With guests, ties, returns, repeats, odd ids and a date in the far future."""
    rng, size = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(150, 400))
    users = [None, "guest", "007", "7", "Zoë", *(f"u{n}" for n in range(25))]
    days = np.where(np.arange(size) == 9, 9000, rng.integers(30, size=size))
    return pd.DataFrame(
        {
            "user": rng.choice(users, size),
            "item": [f"i{n}" for n in rng.geometric(0.1, size)],
            "time": START + days * DAY,
            "rating": rng.choice([np.nan, 1, 2, 4, 5], size),
            "weight": rng.choice([-1, 1, 1, 1, 2], size),
            "basket": rng.choice([None, *(f"b{n}" for n in range(6))], size),
        }
    )


def assert_ingests_alike(spark, bucket_rows, **given):
    data = DataSettings.parse({"events": "data/log", "ties": "basket", **given})
    here, there = read_log(data), log.read_log(spark, data, bucket_rows)
    assert there.rows.count > 1
    assert profile_of(there, data) == Profile.of(here, data)
    assert_same_rows(there.set_aside, here.set_aside)
    events = ingestion.as_events(there.rows, data, of_ratings=False).collected()["events"]
    assert_same_rows(events, as_stored(as_events(here.rows, data), of_ratings=False))
    return events


@settings(max_examples=6)
@given(
    messy_logs(),
    st.fixed_dictionaries(
        {"ties": st.sampled_from(["basket", "file-order"])},
        optional={
            "k_core": st.just(4),
            "sample_users": st.sampled_from([0.6, 20]),
            "min_rating": st.just(3),
            "guests": st.just(["guest"]),
            "context": st.just(["time.weekday"]),
        },
    ).filter(lambda options: len(options) > 2),
)
def test_events_are_the_same(spark, rows, options):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        Path("data/log").mkdir(parents=True)
        rows[:100].to_csv("data/log/first.csv", index=False)
        rows[80:].to_parquet("data/log/second [2].parquet")
        assert_ingests_alike(spark, 60, columns=COLUMNS, **options)


def test_large_files_are_cut_and_others_read_whole(spark, in_folder):
    rows, folder = orders(days=12), Path("data/log")
    rows["Order Date"] = pd.to_datetime(rows["Order Date"]).dt.strftime("%d/%m/%Y %H:%M")
    rows.loc[[5, 400], "Order Date"] = "soon"
    folder.mkdir()
    text = "Orders of März\n\n" + rows[:600].to_csv(index=False, sep=";", lineterminator="\r\n")
    (folder / "cut.csv").write_bytes(text.encode("cp1252"))
    (folder / "packed.csv.gz").write_bytes(gzip.compress(rows[600:].to_csv().encode(), 0))
    rows[:300].assign(SKU="é" + rows["SKU"]).to_json(
        folder / "lines.jsonl", orient="records", lines=True
    )
    rows[300:600].assign(note="two\nlines").to_csv(folder / "broken.csv", index=False)
    rows[900:].to_csv(folder / "wide.csv", encoding="utf-16")
    # The one date that shows the day to come first, in a file that was sent twice.
    late = rows[:40].assign(**{"Order Date": "25/03/2024 10:00"})
    late.to_csv(folder / "sent.earlier-1.csv")
    late[:35].to_csv(folder / "sent.csv")
    (folder / "README.txt").write_text("not data")

    spark.conf.set("spark.sql.files.maxPartitionBytes", "16k")
    try:
        assert len(assert_ingests_alike(spark, 150, columns=ORDER_COLUMNS)) > len(rows)
    finally:
        spark.conf.set("spark.sql.files.maxPartitionBytes", "32m")


def test_a_decimal_comma_in_one_file_holds_for_the_others(spark, in_folder):
    Path("data/log").mkdir()
    Path("data/log/a.csv").write_text("user;item;weight\na;x;1.200\nb;x;2\n")
    Path("data/log/b.csv").write_text("user;item;weight\nc;x;0,5\n")
    columns = {name: name for name in ("user", "item", "weight")}
    assert assert_ingests_alike(spark, 2, columns=columns)["weight"].max() == 1200


@pytest.mark.parametrize("spelling", ["%y/%m/%d", "%d/%m/%Y", "%m/%d/%y %H:%M"])
def test_daily_files_dates_are_read_as_the_whole_log_shows(spark, in_folder, spelling):
    Path("data/log").mkdir()
    for day in pd.to_datetime(["2024-03-02", "2024-03-11", "2024-03-31"]):
        Path(f"data/log/{day:%j}.csv").write_text(f"user,item,time\nu{day:%j},x,{day:{spelling}}\n")
    columns = {name: name for name in ("user", "item", "time")}
    times = assert_ingests_alike(spark, 2, columns=columns)["time"]
    assert times.max() - times.min() == 29 * DAY


def test_a_count_that_looks_like_dates_in_one_file_is_refused(spark, in_folder):
    Path("data/a.csv").write_text("user,item,time\na,x,5\n")
    Path("data/b.csv").write_text("user,item,time\na,y,45000\n")
    columns = {name: name for name in ("user", "item", "time")}
    data = DataSettings.parse({"events": "data", "columns": columns, "ties": "basket"})
    with pytest.raises(RecmillError, match=r"data\.columns\.position"):
        log.read_log(spark, data, 10)


@pytest.mark.parametrize(
    ("name", "events", "cause"),
    [
        ("a.csv", "data/a.csv", "cannot read data/a.csv: unknown column 'item'"),
        ("_a.csv", "data", "Spark passes over data/_a.csv"),
        ("a.csv", "file:///no/such/folder", "/no/such/folder does not exist"),
        ("a.csv", "nowhere://logs", "no connector for nowhere://"),
    ],
)
def test_what_cannot_be_read_is_named(spark, in_folder, name, events, cause):
    Path("data", name).write_text("user,thing\na,x\n")
    given = {"events": events, "columns": {"user": "user", "item": "item"}, "ties": "basket"}
    with pytest.raises(RecmillError, match=cause):
        log.read_log(spark, DataSettings.parse(given), 10)


def events_from(rows, ties):
    data = DataSettings.parse({"events": "data/a.csv", "columns": COLUMNS, "ties": ties})
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        Path("data").mkdir()
        rows.to_csv(data.events, index=False)
        return as_events(read_log(data).rows, data).drop(columns=["file", "row"])


@pytest.mark.parametrize("kind", ["leave-one-out", "temporal", "random", "given"])
@settings(max_examples=3)
@given(messy_logs(), st.sampled_from(["basket", "file-order"]), st.booleans(), st.integers(1, 7))
def test_splits_are_the_same(spark, kind, rows, ties, of_ratings, count):
    events, how = events_from(rows, ties), SplitSettings(kind=kind, validation_share=0.2)
    events["given_test"] = events.index % 5 == 0
    parts = splits.split(spread(spark, count, events=events), how, ties, of_ratings).collected()
    for name, part in vars(split(events, how, ties, of_ratings)).items():
        assert_same_rows(parts[name], part)


@settings(max_examples=3)
@given(messy_logs(), st.sampled_from([0, 3]), st.sampled_from([4, 1000]))
def test_negatives_are_the_same(spark, rows, least, lot_users):
    parts = split(events_from(rows, "basket"), SplitSettings(kind="temporal"), "basket")
    fitted = merged(parts.train, parts.validation)
    training = Training(min_user_events=least, min_item_events=least)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(negatives, "_LOT_USERS", lot_users)
        scorable = fitted["item"][fitted_rows(fitted, least, least)]
        expected = negatives.evaluation_candidates(fitted, parts.test, scorable, 5, 7)
        drawn = drawn_negatives(spread(spark, fitted=fitted, held_out=parts.test), training, 5, 7)
    assert_same_rows(drawn.collected()["negatives"], expected)


def test_totals_are_right_over_more_buckets_than_the_driver_takes_at_once(spark):
    events = events_of(shop_log())

    def counted(_, tables):
        groups = tables["events"].groupby("item")["time"]
        return {"items": groups.agg(count="size", least="min", most="max").reset_index()}

    totals = spread(spark, 70, events=events).each(counted).totals("item")
    assert_same_rows(totals["items"], counted(0, {"events": events})["items"])


def test_a_stored_table_is_partitioned_and_validated_as_on_one_machine(spark, tmp_path):
    events = events_of(shop_log()).assign(**{"context:time.hour": "9"})
    write_tables(spread(spark, events=events), {"events": tmp_path / "my [events]"}, None)
    files = sorted(str(p.relative_to(tmp_path)) for p in tmp_path.rglob("*") if p.is_file())
    assert files[1:] == [f"my [events]/bucket={n}/rows.parquet" for n in range(3)]
    pd.testing.assert_frame_equal(merged(read_here(None, tmp_path / "my [events]")), events)

    expectations = [
        {"type": "expect_column_values_to_be_between", "column": "step", "max_value": 10},
        {"type": "expect_column_values_to_be_in_set", "column": "time.hour", "value_set": ["9"]},
        {
            "type": "expect_column_unique_value_count_to_be_between",
            "column": "item",
            "max_value": 9,
        },
    ]
    rules = ValidationSettings(expectations=expectations)
    findings = validate_events(read_rows(spark, tmp_path / "my [events]"), len(events), rules)

    def told(findings):
        return sorted((f.expectation, f.passed, f.observed, f.sample.size) for f in findings)

    assert told(findings) == told(validate([of_events(events, rules)]))
    assert sum(not finding.passed for finding in findings) == 2


def test_a_table_that_has_lost_a_file_is_refused(spark, tmp_path):
    folders, lake = {"events": tmp_path / "events"}, tmp_path / "lake"
    write_tables(spread(spark, events=events_of(shop_log())), folders, lake.as_uri())
    next(lake.rglob("*.parquet")).unlink()
    with pytest.raises(RecmillError, match=r"1 of the files of .* are lost"):
        read_tables(spark, folders)
    shutil.rmtree(lake)
    with pytest.raises(RecmillError, match=r"3 of the files of .* are lost"):
        read_rows(spark, folders["events"])
