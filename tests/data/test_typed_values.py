import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

import pipeline
from pipeline import RecmillError
from pipeline.data.frames import from_table, metadata_from_table
from pipeline.data.log import read_log
from pipeline.data.reading.records import as_cells
from pipeline.data.reading.typed import format_column, format_value
from pipeline.data.settings import DataSettings

EXPECTED_USERS = ["12345678901", "0", "100", None]
FLOATS = [12345678901.0, 0.0, 100.0, float("nan")]
DECIMALS = [Decimal("12345678901.000"), Decimal("0E-10"), Decimal("1E+2"), None]


def read_events(path, **columns):
    columns = {"user": "user", "item": "item"} | columns
    return read_log(DataSettings.parse({"events": path, "columns": columns, "ties": "basket"}))


def read_parquet_users(users):
    parquet.write_table(pa.table({"user": users, "item": ["x"] * len(users)}), "data/a.parquet")
    return read_events("data/a.parquet")


def to_list(column):
    return [None if pd.isna(value) else value for value in column]


@pytest.mark.parametrize(
    "users",
    [
        pa.array(FLOATS),
        pa.array(DECIMALS, pa.decimal128(38, 10)),
        pa.array(DECIMALS, pa.decimal256(50, 0)),
    ],
    ids=lambda users: str(users.type),
)
def test_read_log_reads_parquet_numbers_as_integer_ids(in_folder, users):
    assert to_list(read_parquet_users(users).rows["user"]) == EXPECTED_USERS


def test_read_log_reads_json_numbers_as_integer_ids(in_folder):
    literals = ["1.2345678901E10", "0.0", "100", "NaN", '"7.0"', "7.5"]
    lines = [f'{{"user": {literal}, "item": "x"}}' for literal in literals]
    Path("data/a.jsonl").write_text("\n".join(lines))
    assert to_list(read_events("data/a.jsonl").rows["user"]) == [*EXPECTED_USERS, "7.0", "7.5"]


@pytest.mark.parametrize("users", [FLOATS, [*DECIMALS[:3], Decimal("NaN")]])
def test_as_cells_reads_database_numbers_as_integer_ids(users):
    assert to_list(as_cells([user] for user in users)[0]) == EXPECTED_USERS


@pytest.mark.parametrize(("dtype", "limit"), [(np.float64, 2**53), (np.float32, 2**24)])
def test_read_log_rejects_parquet_float_ids_that_lost_digits(in_folder, dtype, limit):
    log = read_parquet_users(np.array([limit - 1, limit + 1, -limit - 1], dtype))
    assert log.rows["user"].tolist() == [str(limit - 1)]
    assert log.set_aside["reason"].str.contains("rounded its user").tolist() == [True, True]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx"])
def test_read_log_rejects_exported_float_ids_that_lost_digits(in_folder, suffix):
    events = pd.DataFrame({"user": [9007199254740993000.0, 7.0], "item": "x"})
    path = f"data/a.{suffix}"
    if suffix == "jsonl":
        Path(path).write_text("\n".join(map(json.dumps, events.to_dict("records"))))
    else:
        (events.to_csv if suffix == "csv" else events.to_excel)(path, index=False)
    log = read_events(path)
    assert len(log.rows) == 1
    assert log.set_aside["reason"].str.contains("rounded its user").tolist() == [True]


def test_read_log_reads_large_floats_as_times(in_folder):
    pd.DataFrame({"user": "a", "item": "x", "time": [1.7e18]}).to_parquet("data/a.parquet")
    assert read_events("data/a.parquet", time="time").rows["time"].tolist() == [1.7e9]


@given(st.lists(st.floats() | st.integers(-(2**60), 2**60).map(float), min_size=1))
def test_format_column_preserves_every_float(values):
    text = format_column(pa.array(values, pa.float64()))
    np.testing.assert_array_equal([float(each) for each in text], values)


@given(st.lists(st.integers(-(10**25), 10**25), min_size=1), st.integers(0, 12))
def test_format_column_writes_integral_decimals_as_integers(integers, scale):
    column = pa.array(map(Decimal, integers), pa.decimal128(38, scale))
    assert format_column(column).tolist() == list(map(str, integers))


@pytest.mark.parametrize("text", ["4.5", "10.05", "100"])
def test_format_column_agrees_with_format_value_on_decimals(text):
    column = pa.array([Decimal(text)], pa.decimal128(10, 4))
    assert format_column(column)[0] == format_value(column[0].as_py()) == text


@pytest.mark.parametrize(
    "users",
    [
        pd.Series(FLOATS),
        pd.Series(FLOATS, dtype="Float64"),
        pd.Series(FLOATS, dtype="category"),
        pd.Series(DECIMALS),
        pd.Series(["12345678901", np.float32(0), Decimal("100.0"), Decimal("NaN")]),
        pd.Series(pd.arrays.ArrowExtensionArray(pa.array(FLOATS))),
        pd.Series(pd.arrays.ArrowExtensionArray(pa.array(DECIMALS, pa.decimal128(38, 10)))),
    ],
    ids=lambda users: str(users.dtype),
)
def test_from_table_reads_numbers_as_integer_ids(users):
    events = from_table(pd.DataFrame({"user": users, "item": list("abcd")}), "basket", [])
    assert to_list(events.sort_values("item")["user"]) == EXPECTED_USERS


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("float64", 2**53), ("float32", 2**24), ("Float32", 2**24), (object, 2.0**60)],
)
def test_fit_refuses_float_ids_that_lost_digits(dtype, value):
    events = pd.DataFrame({"user": pd.Series([value, None], dtype=dtype), "item": "x"})
    with pytest.raises(RecmillError, match=r"'user' holds the float .* as text"):
        pipeline.fit(events, "popularity")


def test_metadata_from_table_reads_decimals_as_integer_ids():
    table = metadata_from_table(pd.DataFrame({"item": DECIMALS}), "item")
    assert table["item"].tolist() == EXPECTED_USERS[:3]
