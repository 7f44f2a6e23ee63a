from pathlib import Path

import pandas as pd
import pytest

import pipeline
from pipeline import RecmillError
from pipeline.data.frames import from_table, metadata_from_table
from pipeline.data.limits import MAX_ID_LENGTH, MAX_TITLE_LENGTH
from pipeline.data.log import read_log
from pipeline.data.metadata import read_metadata
from pipeline.data.settings import DataSettings, MetadataFile

pytestmark = pytest.mark.usefixtures("in_folder")

# Two bytes each: the limits count characters, as the HTTP schema does.
LONGEST_ID = "é" * MAX_ID_LENGTH
ITEMS = pd.DataFrame(
    {
        "item": ["x", "y", "z"],
        "title": ["t" * 300_000, "é" * MAX_TITLE_LENGTH, None],
        "tags": [f"a|{LONGEST_ID}é|b", f"{LONGEST_ID}|c", None],
    }
)


def make_events(column):
    events = pd.DataFrame({"user": "a", "item": "x", "device": "web"}, index=[10, 11])
    return events.assign(**{column: [LONGEST_ID, LONGEST_ID + "é"]})


def read_items_file(items):
    items.to_csv("data/items.csv", index=False)
    file = MetadataFile(path="data/items.csv", id="item", title="title", categories=["tags"])
    return read_metadata(file, "item", pd.Series(["x"]))


@pytest.fixture(params=["file", "DataFrame"])
def item_table(request):
    if request.param == "file":
        return read_items_file(ITEMS)[0]
    return metadata_from_table(ITEMS, "item")


@pytest.mark.parametrize("column", ["user", "item", "device"])
def test_read_log_rejects_only_values_over_the_id_limit(column):
    make_events(column).to_csv("data/log.csv", index=False)
    settings = {"events": Path("data/log.csv"), "columns": {"user": "user", "item": "item"}}
    log = read_log(DataSettings.parse(settings | {"ties": "basket", "context": ["device"]}))
    assert log.rows["row"].tolist() == [2]
    (reason,) = log.set_aside["reason"]
    assert reason.endswith(f"{column} is longer than 1,000 characters")


@pytest.mark.parametrize("column", ["user", "item", "device"])
def test_from_table_refuses_only_values_over_the_id_limit(column):
    with pytest.raises(RecmillError, match=f"'{column}' is longer than 1,000 .* 1 rows.* row 11"):
        from_table(make_events(column), "basket", ["device"])


def test_fit_refuses_a_metadata_id_over_the_limit(log):
    with pytest.raises(RecmillError, match="'item' is longer than 1,000 characters"):
        pipeline.fit(log, "popularity", items=make_events("item"))


def test_read_metadata_rejects_only_ids_over_the_limit():
    table, rejected_rows = read_items_file(ITEMS.assign(item=["x", LONGEST_ID + "é", LONGEST_ID]))
    assert table["item"].tolist() == ["x", LONGEST_ID]
    assert rejected_rows["reason"].tolist() == ["its item is longer than 1,000 characters"]


def test_metadata_truncates_only_titles_over_the_limit(item_table):
    expected = ["t" * (MAX_TITLE_LENGTH - 1) + "…", ITEMS["title"][1], ""]
    assert item_table["title"].fillna("").tolist() == expected


def test_metadata_truncates_only_categories_over_the_limit(item_table):
    expected = [f"a|{LONGEST_ID[:-1]}…|b", ITEMS["tags"][1], ""]
    assert item_table["category:tags"].fillna("").tolist() == expected
