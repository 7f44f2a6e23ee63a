"""Rule files that are truncated or half-written, in the service and outside it."""

import os
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

import pipeline
from pipeline import deployed
from pipeline.answering.truncation import FileVersion, find_truncation
from pipeline.answering.withheld import Availability
from pipeline.project import ACCEPT_DATA, PARAMS
from pipeline.serving.live import Live
from pipeline.serving_files import BLOCKED, CHAMPION
from pipeline.stages.tidy import tidy
from tests.serving.test_live import settled
from tests.shop import shop

STOCK = Path("stock.csv")
MARKER = Path(".stock.csv.accept")
AVAILABILITY = {"path": str(STOCK), "id": "sku", "column": "left"}
ITEM_IDS = [f"i{number}" for number in range(120)]


def write_stock(item_ids, count=10):
    STOCK.write_text("sku,left\n" + "".join(f"{item_id},{count}\n" for item_id in item_ids))


def start_service():
    return Live(CHAMPION, deployed.withholding(Path()))


def count_withheld(live):
    return settled(live).model.rules.n_withheld


def touch_marker():
    """Sleep around the change, since file times have a resolution of a few milliseconds."""
    time.sleep(0.02)
    MARKER.touch()
    time.sleep(0.02)


@pytest.fixture
def live(tmp_path, monkeypatch):
    """A service in a project whose 120 items are all in stock."""
    monkeypatch.chdir(tmp_path)
    shop().save(CHAMPION)
    YAML().dump({"serving": {"availability": AVAILABILITY}}, PARAMS)
    write_stock(ITEM_IDS)
    return start_service()


@pytest.mark.parametrize("row_count", [0, 5, 80])
def test_service_keeps_the_last_good_stock_file(live, row_count):
    write_stock(ITEM_IDS[:row_count])
    assert count_withheld(live) == 0
    assert list(live.refusals) == ["stock.csv"]


def test_service_logs_and_counts_a_refusal(live, connect, caplog):
    write_stock(ITEM_IDS[:5])
    settled(live)
    assert "it has 5 rows, and the last accepted version had 120" in caplog.text
    assert f"touch {MARKER.absolute()}" in caplog.text
    assert "recmill_refused_files 1.0" in connect().get("metrics").text


def test_service_refuses_a_file_that_ends_inside_a_line(live):
    os.truncate(STOCK, STOCK.stat().st_size - len("10\ni119,10\n"))
    assert count_withheld(live) == 0
    assert "last line is incomplete" in live.refusals["stock.csv"]


def test_service_recovers_when_the_file_is_complete(live):
    write_stock(ITEM_IDS[:5])
    settled(live)
    write_stock(ITEM_IDS[1:])
    assert (count_withheld(live), live.refusals) == (1, {})


def test_restarted_service_keeps_the_last_good_stock_file(live):
    write_stock(ITEM_IDS[:5])
    restarted = start_service()
    assert (count_withheld(restarted), list(restarted.refusals)) == (0, ["stock.csv"])


@pytest.mark.parametrize("content", ["sku,left\ni1,3\n", "sku,le", ""])
def test_champion_keeps_the_last_good_stock_file(live, caplog, content):
    write_stock(ITEM_IDS[2:])
    pipeline.champion()
    STOCK.write_text(content)
    assert pipeline.champion().rules.n_withheld == 2
    assert "stock.csv is refused" in caplog.text


def test_champion_refuses_a_file_that_changes_during_the_read(live, monkeypatch):
    read_version = Availability.read_version

    def read_and_finish_writing(*arguments):
        version = read_version(*arguments)
        time.sleep(0.02)
        write_stock(ITEM_IDS)
        return version

    write_stock(ITEM_IDS[:110])
    monkeypatch.setattr(Availability, "read_version", read_and_finish_writing)
    assert pipeline.champion().rules.n_withheld == 0


def test_champion_logs_a_short_file_that_has_no_earlier_version(live, caplog):
    for path in Path(".recmill/rules").iterdir():
        path.unlink()
    write_stock(ITEM_IDS[:5])
    pipeline.champion()
    assert "no row for 115 of the model's 120 items" in caplog.text


@pytest.mark.parametrize(
    ("item_ids", "count", "expected"),
    [(ITEM_IDS, 0, 120), (ITEM_IDS[::2], 10, 60), (ITEM_IDS[:100], 10, 20)],
    ids=["sold out", "half discontinued", "newest discontinued"],
)
def test_service_accepts_a_real_change_of_stock(live, item_ids, count, expected):
    write_stock(item_ids, count)
    assert (count_withheld(live), live.refusals) == (expected, {})


def test_marker_accepts_the_current_version_only(live):
    write_stock(ITEM_IDS[:30])
    assert count_withheld(live) == 0
    touch_marker()
    assert (count_withheld(live), live.refusals) == (90, {})
    write_stock(ITEM_IDS[:5])
    assert count_withheld(live) == 90


def test_marker_does_not_accept_a_later_truncation_inside_a_directory(live):
    Path("stock").mkdir()
    part_path = STOCK.rename("stock/part.csv")
    YAML().dump({"serving": {"availability": AVAILABILITY | {"path": "stock"}}}, PARAMS)
    pipeline.champion()
    Path(".stock.accept").touch()
    time.sleep(0.02)
    part_path.write_text("sku,left\ni1,10\n")
    assert pipeline.champion().rules.n_withheld == 0


def test_accept_data_option_accepts_the_current_stock_file(live, monkeypatch):
    write_stock(ITEM_IDS[:30])
    assert count_withheld(live) == 0
    fingerprint = deployed.get_rules_fingerprint()
    time.sleep(0.02)
    monkeypatch.setenv(ACCEPT_DATA, "1")
    tidy()
    assert (count_withheld(live), live.refusals) == (90, {})
    assert deployed.get_rules_fingerprint() != fingerprint


@pytest.mark.parametrize("item_ids", [[], ITEM_IDS[:3], ["i99"]])
def test_block_list_can_be_shortened(live, item_ids):
    BLOCKED.write_text("\n".join(ITEM_IDS[:30]) + "\n")
    settled(live)
    BLOCKED.write_text("\n".join(item_ids))
    assert count_withheld(live) == pipeline.champion().rules.n_withheld == len(item_ids)


def test_service_follows_the_serving_section(live):
    live.watch_settings(PARAMS, lambda: deployed.withholding(Path()))
    Path("recalled.txt").write_text("i1\ni2\n")
    YAML().dump({"serving": {"blocked": "recalled.txt"}}, PARAMS)
    assert count_withheld(live) == 2
    Path("recalled.txt").write_text("i1\ni2\ni3\n")
    PARAMS.write_text("serving: [")
    assert (count_withheld(live), list(live.refusals)) == (3, ["params.yaml"])


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.sampled_from(ITEM_IDS), min_size=25), st.floats(0, 0.75))
def test_find_truncation_detects_a_prefix_and_allows_growth(row_ids, kept_fraction):
    complete = FileVersion([], row_ids=row_ids)
    prefix = FileVersion([], row_ids=row_ids[: int(len(row_ids) * kept_fraction)])
    assert find_truncation(complete, prefix)
    assert find_truncation(prefix, complete) is None
