import pandas as pd
import pytest

from pipeline import RecmillError
from pipeline.data.ingestion import get_recent_ids
from pipeline.data.validation.metadata import check_metadata, profile_metadata
from tests.data.stages import validate_export, write_file
from tests.logs import DAY, START, shop_log

CATALOG = pd.DataFrame(
    {
        "item": [f"i{number}" for number in range(60)],
        "title": [f"Product {number}" for number in range(60)],
        "category:genre": ["tea", "toys", "tools"] * 20,
    }
)
NEW_ITEMS = pd.DataFrame({"item": [f"new{number}" for number in range(200)]})
EVENTS = pd.DataFrame({"user": "u", "item": CATALOG["item"], "time": START})
# The first 24 items stopped selling a month ago.
EVENTS_WITH_DISCONTINUED = EVENTS.assign(time=START - 30 * DAY * (EVENTS.index < 24))


def make_profile(table, events):
    recent_ids = get_recent_ids(events, START)["item"]
    return profile_metadata(table, "item", events["item"], recent_ids)


def get_failures(table, events=EVENTS, is_first_run=False):
    before = None if is_first_run else make_profile(CATALOG, EVENTS)
    limits = check_metadata("item", before, make_profile(table, events))
    return " ".join(limit.meaning for limit in limits if limit.table.iloc[:, -1].any())


@pytest.mark.usefixtures("in_folder")
@pytest.mark.parametrize("side", ["item", "user"])
def test_validate_stops_metadata_cut_to_five_rows(side):
    write_file("data/events/log.csv", events := shop_log(users=60, items=60))
    write_file("data/metadata.csv", table := events[[side]].drop_duplicates().assign(kind="a"))
    settings = {f"{side}s": {"path": "data/metadata.csv", "id": side, "categories": ["kind"]}}
    validate_export(**settings)
    write_file("data/metadata.csv", table[:5])
    with pytest.raises(RecmillError, match=f"`data.{side}s` is not truncated"):
        validate_export(**settings)


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (CATALOG[:0], "not truncated"),
        (CATALOG[:40], "not truncated"),
        (CATALOG.assign(item="SKU-" + CATALOG["item"]), "covers the log's items"),
        (CATALOG.assign(title=None), "keep their values"),
        (CATALOG.assign(title="N/A"), "keep their values"),
        (CATALOG.assign(**{"category:genre": CATALOG["category:genre"][:9]}), "keep their values"),
    ],
)
def test_metadata_check_reports_a_broken_catalog(table, expected):
    assert expected in get_failures(table)


@pytest.mark.parametrize(
    ("table", "events"),
    [
        pytest.param(CATALOG[10:], EVENTS, id="some items delisted"),
        pytest.param(CATALOG[24:], EVENTS_WITH_DISCONTINUED, id="discontinued items purged"),
        pytest.param(pd.concat([CATALOG[20:], NEW_ITEMS[:20]]), EVENTS, id="a new season"),
        pytest.param(pd.concat([CATALOG, NEW_ITEMS]), EVENTS, id="new items without titles"),
        pytest.param(CATALOG.assign(title="New " + CATALOG["title"]), EVENTS, id="new titles"),
        pytest.param(CATALOG.drop(columns="category:genre"), EVENTS, id="a column unconfigured"),
        pytest.param(CATALOG, EVENTS[:20], id="a shorter log"),
        pytest.param(
            CATALOG, pd.concat([EVENTS, NEW_ITEMS.assign(user="u", time=START)]), id="new ids"
        ),
    ],
)
def test_metadata_check_passes_a_legitimate_change(table, events):
    assert get_failures(table, events) == ""


@pytest.mark.parametrize(("row_count", "passes"), [(5, False), (20, True)])
def test_metadata_check_requires_minimal_coverage_on_a_first_run(row_count, passes):
    assert (get_failures(CATALOG[:row_count], is_first_run=True) == "") == passes


@pytest.mark.parametrize(("row_count", "passes"), [(999, False), (1000, True)])
def test_metadata_check_accepts_a_large_partial_catalog_on_a_first_run(row_count, passes):
    events = pd.DataFrame({"user": "u", "item": [f"i{index}" for index in range(20_000)]})
    table = events[["item"]][:row_count]
    assert (get_failures(table, events, is_first_run=True) == "") == passes
