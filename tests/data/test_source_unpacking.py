import gzip
import io
import json
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pipeline import RecmillError
from pipeline.data import members
from pipeline.data.limits import MAX_LINE_BYTES
from pipeline.data.reading import footprint
from tests.data.source_helpers import make_csv, read_items, read_stored_files, refresh_events

pytestmark = pytest.mark.usefixtures("in_folder")

CSV = make_csv("abc")
LONG_LINE = gzip.compress(b"x" * 2**20) * 2048


def make_zip(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv.gz", gzip.compress(CSV)), ("a.zip", make_zip(CSV))], ids=[0, 1]
)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_refresh_refuses_a_truncated_archive(name, content, data):
    Path(name).write_bytes(content[: data.draw(st.integers(0, len(content) - 1))])
    with pytest.raises(RecmillError, match="cannot be unpacked"):
        refresh_events(name)
    assert read_stored_files() == {}


def test_refresh_refuses_a_gzip_with_an_overlong_line():
    Path("a.csv.gz").write_bytes(LONG_LINE)
    with pytest.raises(RecmillError, match="has a line of over"):
        refresh_events("a.csv.gz")
    assert read_stored_files() == {}


def test_refresh_refuses_a_download_with_an_overlong_line(server):
    server.responses["/a.csv"] = (200, {"Content-Encoding": "gzip"}, LONG_LINE)
    with pytest.raises(RecmillError, match="has a line of over"):
        refresh_events(f"{server.url}/a.csv")


def test_refresh_refuses_a_decompression_bomb():
    Path("a.csv.gz").write_bytes(gzip.compress(make_csv(["x" * 200] * 10**4)) * 300)
    with pytest.raises(RecmillError, match="100 times its size"):
        refresh_events("a.csv.gz")
    assert read_stored_files() == {}


def test_refresh_unpacks_a_wide_log_of_mostly_constant_fields(monkeypatch):
    monkeypatch.setattr(members, "_MIN_CHECKED_BYTES", 0)
    content = make_csv(f"{index:<700}" for index in range(1000))
    Path("a.csv.gz").write_bytes(gzip.compress(content))
    assert len(content) > 100 * Path("a.csv.gz").stat().st_size
    refresh_events("a.csv.gz")
    assert list(read_stored_files().values()) == [content]


@pytest.fixture
def low_memory(monkeypatch):
    monkeypatch.setattr(footprint, "get_available_memory", lambda: 10**6)


@pytest.mark.usefixtures("low_memory")
def test_refresh_refuses_archives_that_together_exceed_the_memory():
    Path("inbox").mkdir()
    Path("inbox/a.csv.gz").write_bytes(gzip.compress(make_csv("a" * 8000)))
    assert refresh_events("inbox") == 1
    Path("inbox/b.zip").write_bytes(make_zip(make_csv("b" * 8000)))
    with pytest.raises(RecmillError, match=r"b\.zip.* memory available"):
        refresh_events("inbox")


@pytest.mark.usefixtures("low_memory")
def test_refresh_applies_no_memory_limit_to_spark():
    Path("params.yaml").write_text("engine: spark")
    Path("a.csv.gz").write_bytes(gzip.compress(make_csv("a" * 16_000)))
    assert refresh_events("a.csv.gz") == 1


def test_refresh_unpacks_a_json_document_on_one_long_line():
    record = {"user": "u", "item": "a", "time": 1}
    text = json.dumps([record]) + " " * 2 * MAX_LINE_BYTES
    Path("a.json.gz").write_bytes(gzip.compress(text.encode(), 1))
    refresh_events("a.json.gz")
    assert read_items() == "a"


def test_refresh_refuses_a_file_larger_than_the_free_disk_space(monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=10_000))
    Path("a.csv.gz").write_bytes(gzip.compress(CSV * 1000))
    with pytest.raises(RecmillError, match="needs 33,000 bytes of disk space"):
        refresh_events("a.csv.gz")
