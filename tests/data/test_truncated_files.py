import gzip
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import RecmillError
from pipeline.data.settings import DataSettings
from pipeline.data.validation.endings import check_endings, profile_endings
from pipeline.project import ACCEPT_DATA
from tests.data.stages import validate_export, write_file

COLUMNS = ["user", "item", "time"]


def make_day(day, row_count=200):
    """User ids vary in length; item ids and times do not."""
    rng = np.random.default_rng(day)
    times = pd.Timestamp("2024-03-01") + pd.to_timedelta(day * 1440 + np.arange(row_count), "min")
    return pd.DataFrame(
        {
            "time": times.astype("str"),
            "item": [f"SKU-{number:03}" for number in rng.integers(60, size=row_count)],
            "user": [f"c{number}" for number in rng.integers(10, 400, size=row_count)],
        }
    )


def format_day(day, row_count=200, columns=None, **options):
    return make_day(day, row_count).to_csv(index=False, columns=columns, **options)


def find_truncated(*exports):
    """Each export maps file names to content, and is added to the earlier ones."""
    data = DataSettings(events="data/events", columns={n: n for n in COLUMNS}, ties="basket")
    profiles = [{}]
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        Path("data/events").mkdir(parents=True)
        for export in exports:
            for name, content in export.items():
                encoded = content.encode() if isinstance(content, str) else content
                Path("data/events", name).write_bytes(encoded)
            profiles.append(profile_endings(data))
    return [Path(name).name for name in check_endings(*profiles[-2:]).table["file"]]


@pytest.mark.usefixtures("in_folder")
def test_validate_stops_an_appended_file_cut_inside_a_user_id(monkeypatch):
    write_file("data/events/0.csv", make_day(0))
    validate_export()
    write_file("data/events/1.csv", format_day(1, 7)[:-2])
    with pytest.raises(RecmillError, match=r"(?s)no file is truncated.*1\.csv"):
        validate_export()
    with monkeypatch.context() as patch:
        patch.setenv(ACCEPT_DATA, "1")
        validate_export()
    write_file("data/events/2.csv", make_day(2, 3))
    validate_export()


@given(st.permutations(COLUMNS), st.integers(25, 3000), st.sampled_from(["\n", "\r\n"]))
def test_endings_report_any_cut_inside_a_line(columns, size, newline):
    first, second = (format_day(day, columns=columns, lineterminator=newline) for day in (0, 1))
    expected = [] if second[:size].endswith("\n") else ["1.csv"]
    assert find_truncated({"0.csv": first}, {"1.csv": second[:size]}) == expected


@given(st.permutations(COLUMNS), st.integers(0, 200), st.sampled_from([",", ";", "\t", "|"]))
def test_endings_pass_an_exporter_that_writes_no_final_newline(columns, row_count, separator):
    first = format_day(0, columns=columns, sep=separator).rstrip()
    second = format_day(1, row_count, columns=columns, sep=separator).rstrip()
    assert find_truncated({"0.csv": first}) == []
    assert find_truncated({"0.csv": first}, {"1.csv": second}) == []


@pytest.mark.parametrize("row_count", [0, 1, 7])
def test_endings_pass_a_quiet_day(row_count):
    assert find_truncated({"0.csv": format_day(0)}, {"1.csv": format_day(1, row_count)}) == []


def test_endings_pass_a_complete_file_that_only_lacks_its_newline():
    first, second = (format_day(day, columns=COLUMNS) for day in (0, 1))
    assert find_truncated({"0.csv": first}, {"1.csv": second.rstrip()}) == []


def test_endings_report_a_snapshot_cut_in_its_newest_day():
    snapshot = format_day(0) + format_day(1, 7, header=False) + "2024-03-02 00:07:00,SKU-001,c12"
    assert find_truncated({"log.csv": format_day(0)}, {"log.csv": snapshot}) == ["log.csv"]


@pytest.mark.parametrize(
    ("columns", "last_line"),
    [
        (["time", "item", "user"], "2024-03-0"),
        (["time", "item", "user"], "2024-03-01 09:00:00,SKU-0"),
        (["time", "item", "user"], "2024-03-01 09:00:00,SKU-001,"),
        (["time", "item", "user"], "2024-03-01 09:00:00,SKU-001,c1"),
        (["time", "item", "user"], '2024-03-01 09:00:00,SKU-001,"c123'),
        (["user", "item", "time"], "c123,SKU-001,2024-03-01 09:0"),
        (["user", "time", "item"], "c123,2024-03-01 09:00:00,SKU-9"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_endings_report_a_partial_row_on_a_first_run(columns, last_line, encoding):
    text = "Orders\n\n" + format_day(0, 64, columns) + last_line
    assert find_truncated({"0.csv": text.encode(encoding)}) == ["0.csv"]


@pytest.mark.parametrize(
    "last_lines",
    [
        "(64 rows affected)",
        "Total",
        '2024-03-01 09:00:00,SKU-001,"two\nlines"',
        '2024-03-01 09:00:00,"SKU-001,c123\n2024-03-01 09:00:00,SKU-001,c123',
    ],
)
def test_endings_pass_an_unusual_but_complete_last_line(last_lines):
    assert find_truncated({"0.csv": format_day(0, 64) + last_lines}) == []


@pytest.mark.parametrize(
    ("removed_count", "expected"), [(1, []), (2, ["0.jsonl"]), (30, ["0.jsonl"])]
)
def test_endings_parse_the_last_json_line(removed_count, expected):
    text = make_day(0).to_json(orient="records", lines=True)
    assert find_truncated({"0.jsonl": text[:-removed_count]}) == expected


def test_endings_pass_binary_files_beside_text_files():
    binary_files = {"1.csv.gz": gzip.compress(b"a,b\n"), "1.parquet": make_day(1).to_parquet()}
    assert find_truncated({"0.csv": format_day(0)}, binary_files) == []
