import json
from pathlib import Path

import pandas as pd
import pytest

from pipeline import RecmillError
from pipeline.data.log import read_log
from pipeline.data.metadata import read_metadata
from pipeline.data.reading import records
from pipeline.data.settings import DataSettings, MetadataFile

pytestmark = pytest.mark.usefixtures("in_folder")

COLUMNS = {"user": "user", "item": "item", "time": "timestamp", "weight": "quantity"}
EVENTS = pd.DataFrame(
    {
        "user": f"u{index % 70}",
        "item": f"i{index % 97}",
        "timestamp": 1_700_000_000 + 3600 * index,
        "quantity": 1,
        "device": "web",
        "status": "paid",
    }
    for index in range(3000)
)


def write_rolling_export(renames):
    EVENTS[:2000].to_csv("data/log.earlier-1.csv", index=False)
    EVENTS[1999:].rename(columns=renames).to_csv("data/log.csv", index=False)


def read_events(**settings):
    defaults = {"events": "data", "columns": COLUMNS, "ties": "basket"}
    defaults |= {"context": ["device"], "outcomes": {"status": {}}}
    return read_log(DataSettings.parse(defaults | settings))


@pytest.mark.parametrize("column", EVENTS.columns)
def test_read_log_reads_a_renamed_column_through_its_alias(column):
    write_rolling_export({})
    expected = read_events().rows
    write_rolling_export({column: "New Name"})
    actual = read_events(aliases={column: ["new_name"]}).rows
    assert len(actual) == 3000
    pd.testing.assert_frame_equal(actual, expected)


def test_read_log_accepts_an_alias_as_the_configured_name():
    write_rolling_export({"timestamp": "at"})
    log = read_events(columns=COLUMNS | {"time": "at"}, aliases={"timestamp": ["at"]})
    assert len(log.rows) == 3000


def test_read_log_advises_an_alias_when_the_latest_version_lacks_a_column():
    write_rolling_export({"timestamp": "at"})
    with pytest.raises(RecmillError, match=r'log.csv: unknown column.*aliases` to `."timestamp"'):
        read_events()


@pytest.mark.parametrize("roles", [["time"], ["weight"], ["user", "item"]])
def test_read_log_finds_former_names_in_a_stored_version(roles):
    write_rolling_export({})
    expected = read_events().rows
    write_rolling_export({COLUMNS[role]: f"new_{role}" for role in roles})
    log = read_events(columns=COLUMNS | {role: f"new_{role}" for role in roles})
    pd.testing.assert_frame_equal(log.rows, expected)
    assert log.notes == [
        f"read column {COLUMNS[role]!r} of data/log.earlier-1.csv as 'new_{role}'" for role in roles
    ]


@pytest.mark.parametrize(
    "header",
    [
        ["user", "item", "timestamp", "count", "quantity", "device", "status"],
        ["user", "item", "timestamp", "count", "quantity", "device"],
    ],
    ids=["inserted", "inserted and removed"],
)
def test_read_log_takes_no_new_column_for_a_renamed_one(header):
    write_rolling_export({})
    EVENTS[1999:].assign(count=2)[header].to_csv("data/log.csv", index=False)
    with pytest.raises(RecmillError, match=r"earlier-1.*'count'.*stored version of log\.csv"):
        read_events(columns=COLUMNS | {"weight": "count"}, outcomes={})


def test_read_log_finds_no_former_names_in_another_export():
    EVENTS[:2000].rename(columns={"item": "query"}).to_csv("data/searches.csv", index=False)
    EVENTS[2000:].to_csv("data/views.csv", index=False)
    with pytest.raises(RecmillError, match=r"searches\.csv: unknown column 'item'"):
        read_events()


@pytest.mark.parametrize("content", [b"\0\1\2" * 9, b"<html>\n<h1>Bad Gateway</h1>\n</html>\n"])
def test_read_log_reports_a_replaced_file_that_holds_no_table(content):
    write_rolling_export({})
    Path("data/log.earlier-2.csv").write_bytes(content)
    log = read_events()
    assert len(log.rows) == 3000
    assert log.notes == ["skipped data/log.earlier-2.csv, which holds no table and was replaced"]


@pytest.mark.parametrize("suffix", ["json", "jsonl"])
def test_read_log_follows_a_json_key_that_is_renamed_after_the_first_batch(suffix, monkeypatch):
    monkeypatch.setattr(records, "_BATCH_ROWS", 100)
    rows = EVENTS[:150].to_dict("records")
    rows += EVENTS[150:300].rename(columns={"user": "who"}).to_dict("records")
    text = json.dumps(rows) if suffix == "json" else "\n".join(map(json.dumps, rows))
    Path(f"data/log.{suffix}").write_text(text)
    users = read_events(aliases={"user": ["who"]}).rows["user"]
    assert users.tolist() == EVENTS["user"][:300].tolist()


def test_read_log_drops_a_repeated_header_that_uses_an_alias():
    parts = EVENTS[:5], EVENTS[5:9].rename(columns={"timestamp": "at"})
    Path("data/log.csv").write_text("".join(part.to_csv(index=False) for part in parts))
    log = read_events(aliases={"timestamp": ["at"]})
    assert (len(log.rows), len(log.set_aside)) == (9, 0)


def test_read_log_finds_a_header_by_an_alias_although_names_are_set():
    write_rolling_export({"timestamp": "at"})
    EVENTS[:2000].to_csv("data/log.earlier-1.csv", index=False, header=False)
    log = read_events(names=list(EVENTS), aliases={"timestamp": ["at"]})
    assert (len(log.rows), len(log.set_aside)) == (3000, 0)


def read_renamed_items(**settings):
    Path("data/items.earlier-1.csv").write_text("sku,name,genre\nx,X,rock\n")
    Path("data/items.csv").write_text("id,title,style\ny,Y,jazz\n")
    file = MetadataFile(path="data", id="id", title="title", categories=["style"], **settings)
    return read_metadata(file, "item", pd.Series(["x"]))[0]


def test_read_metadata_reads_renamed_columns_through_their_aliases():
    table = read_renamed_items(aliases={"id": ["sku"], "title": ["name"], "style": ["genre"]})
    assert table.to_numpy().tolist() == [["x", "X", "rock"], ["y", "Y", "jazz"]]


def test_read_metadata_advises_an_alias_in_its_own_section():
    with pytest.raises(RecmillError, match=r"earlier-1.*`data\.items\.aliases`"):
        read_renamed_items()
