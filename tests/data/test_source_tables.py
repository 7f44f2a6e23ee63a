"""Sources that are Delta, Iceberg or Hudi tables, or Hive-partitioned datasets."""

import shutil
import sys
from pathlib import Path, PurePosixPath

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from pyarrow import parquet

from pipeline import RecmillError
from pipeline.data.table_formats import parse_partition_values
from tests.data.source_helpers import accept_data, read_items, read_stored_files, refresh_events

pytestmark = pytest.mark.usefixtures("in_folder")


def make_table(items, time=1):
    return pa.Table.from_pylist([{"user": "u", "item": item, "time": time} for item in items])


def write_parquet(name, items, time=1):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(make_table(items, time), name)


@pytest.mark.parametrize("directory", ["table", "My%20Shop", "a #?b"])
def test_delta_source_has_only_current_rows(directory):
    write_deltalake("new", make_table("abc"), partition_by=["time"])
    DeltaTable("new").delete("item = 'b'")
    refresh_events(Path("new").rename(directory))
    assert read_items() == "ac"


def test_delta_source_drops_deleted_rows_in_append_mode():
    write_deltalake("table", make_table("abc"))
    shutil.copytree("table", "data/source/events", ignore=shutil.ignore_patterns("_delta_log"))
    DeltaTable("table").delete("item = 'b'")
    refresh_events("table", mode="append")
    assert read_items() == "ac"


def test_delta_source_is_unchanged_by_a_second_refresh():
    for time in range(12):
        write_deltalake("table", make_table("abc", time), partition_by=["item"], mode="append")
    DeltaTable("table").create_checkpoint()
    assert [refresh_events("table") for _ in range(4)] == [1, 0, 0, 0]


def test_delta_source_names_the_missing_extra(monkeypatch):
    write_deltalake("table", make_table("a"))
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(RecmillError, match="extra `delta`"):
        refresh_events("table")


@pytest.mark.parametrize("pattern", ["*.parquet", "_delta_log/*.json"])
def test_delta_source_refuses_a_damaged_table(pattern):
    write_deltalake("table", make_table("a"))
    next(Path("table").glob(pattern)).write_text("damaged")
    with pytest.raises(RecmillError, match="cannot read the Delta table"):
        refresh_events("table")


@pytest.mark.parametrize(
    "location", ["lake", "lake/table/*/*.parquet", "lake/table/time=1", "a.zip"]
)
def test_refresh_refuses_raw_files_of_a_delta_table(location):
    write_deltalake("lake/table", make_table("a"), partition_by=["time"])
    shutil.make_archive("a", "zip", "lake")
    with pytest.raises(RecmillError, match="Delta Lake format"):
        refresh_events(location)
    assert read_stored_files() == {}


@pytest.mark.parametrize("location", ["table", "table/data"])
@pytest.mark.parametrize(
    ("marker", "name"),
    [("metadata/00001-a.metadata.json", "Iceberg"), (".hoodie/hoodie.properties", "Hudi")],
)
def test_refresh_refuses_other_table_formats(location, marker, name):
    write_parquet("table/data/a.parquet", "a")
    Path("table", marker).parent.mkdir()
    Path("table", marker).write_text("{}")
    with pytest.raises(RecmillError, match=f"{name} format"):
        refresh_events(location)


def test_refresh_reads_files_beside_a_table():
    write_deltalake("lake/table", make_table("a"))
    write_parquet("lake/orders.parquet", "b")
    refresh_events("lake", files="orders*")
    assert read_items() == "b"


def test_refresh_replaces_an_overwritten_partition_and_keeps_an_expired_one():
    write_parquet("lake/day=1/part-0.parquet", "a", time=1)
    write_parquet("lake/day=2/part-0.parquet", "bc", time=2)
    refresh_events("lake")
    accept_data()
    shutil.rmtree("lake")
    write_parquet("lake/day=2/part-1.parquet", "c", time=2)
    assert [refresh_events("lake") for _ in range(2)] == [2, 0]
    assert read_items() == "ac"

    shutil.rmtree("lake/day=2")  # The overwrite was never accepted.
    refresh_events("lake")
    assert read_items() == "abc"


def test_parse_partition_values_decodes_like_hive():
    name = PurePosixPath("a/at=10%3A30/shop=__HIVE_DEFAULT_PARTITION__/x=1.parquet")
    assert parse_partition_values(name) == {"at": "10:30", "shop": None}
