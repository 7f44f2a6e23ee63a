import gzip
import json
import time
from itertools import repeat

import pytest

from pipeline import RecmillError
from tests.data.source_helpers import make_csv, read_items, read_stored_files, refresh_events

pytestmark = pytest.mark.usefixtures("in_folder")

GZIP = {"Content-Encoding": "gzip"}
JSON = {"Content-Type": "application/json"}
CSV = make_csv("abc")
TWO_MEMBERS = gzip.compress(CSV[:21]) + gzip.compress(CSV[21:])


def make_records(items):
    return [{"user": "u", "item": item, "time": 1} for item in items]


@pytest.mark.parametrize(
    ("headers", "encode"),
    [
        pytest.param({}, make_csv, id="csv"),
        pytest.param({}, lambda items: b"\xef\xbb\xbf" + make_csv(items)[:-1], id="bom"),
        pytest.param(GZIP, lambda items: gzip.compress(make_csv(items)), id="gzip"),
        pytest.param(JSON, lambda items: json.dumps(make_records(items)).encode(), id="array"),
        pytest.param(
            JSON, lambda items: json.dumps({"rows": make_records(items)}).encode(), id="object"
        ),
        pytest.param(
            {"Content-Type": "application/x-ndjson"},
            lambda items: "\n".join(map(json.dumps, make_records(items))).encode(),
            id="lines",
        ),
    ],
)
def test_download_reads_every_row_of_every_page(server, headers, encode):
    pages = ["ab", "b", "cd", ""]
    for number, items in enumerate(pages):
        link = {"Link": f"<?page={number + 1}>; rel=next"} if items else {}
        server.responses[f"/orders?page={number}"] = (200, headers | link, encode(items))
    refresh_events(f"{server.url}/orders?page=0")
    assert read_items() == "abbcd"


@pytest.mark.parametrize(
    "link", ['</0>; rel="prev", </2;x>; title="a=b, <c>"; rel="next last"', "</2;x>;REL=Next"]
)
def test_download_parses_link_header_variants(server, link):
    server.responses = {"/1": (200, {"Link": link}, CSV), "/2;x": (200, {}, make_csv("d"))}
    refresh_events(f"{server.url}/1")
    assert read_items() == "abcd"


@pytest.mark.parametrize(
    ("target", "response"),
    [
        ("/a.csv", (200, GZIP, TWO_MEMBERS)),
        ("/a.csv.gz", (200, {}, TWO_MEMBERS)),
        ("/a.csv.gz", (200, GZIP, TWO_MEMBERS)),
        ("/a.csv.gz", (200, GZIP, gzip.compress(TWO_MEMBERS))),
        ("/export", (200, {"Content-Type": "application/gzip"}, TWO_MEMBERS)),
        ("/export.php", (200, {"Content-Type": "text/html"}, CSV)),
        ("/a.csv", (206, {"Content-Range": f"bytes 0-{len(CSV) - 1}/{len(CSV)}"}, CSV)),
    ],
)
def test_download_accepts_a_complete_body(server, target, response):
    server.responses[target] = response
    refresh_events(server.url + target)
    assert read_items() == "abc"


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((200, GZIP, gzip.compress(CSV)[:-4]), "cannot be unpacked"),
        ((200, GZIP, TWO_MEMBERS[:-12]), "cannot be unpacked"),
        ((200, GZIP, b""), "cannot be unpacked"),
        ((200, {"Content-Encoding": "br"}, CSV), "unsupported encoding"),
        ((200, {"Content-Length": "999"}, CSV), "cannot download"),
        ((206, {}, CSV), "partial content"),
        ((206, {"Content-Range": "bytes 0-32/999"}, CSV), "partial content"),
        ((206, {"Content-Range": "bytes 0-98/99"}, CSV), "partial content"),
        ((200, {"Content-Range": "0-2/3000"}, CSV), "partial content"),
        ((202, {}, b"queued"), "answered 202"),
        ((200, {"Link": "</missing>; rel=next"}, CSV), "answered 404"),
        ((200, {"Link": "</orders>; rel=next"}, CSV), "loop"),
        ((302, {"Location": "/orders"}, b""), "redirected over 20 times"),
        ((200, JSON, b'{"rows": [{"user": 1}], "links": {"next": "/2"}}'), "another page"),
    ],
)
def test_download_refuses_an_incomplete_body(server, response, message):
    server.responses["/orders"] = response
    with pytest.raises(RecmillError, match=message):
        refresh_events(f"{server.url}/orders")
    assert read_stored_files() == {}


@pytest.mark.parametrize(
    ("timeout_name", "interval", "count"), [("idle_timeout", 2, 1), ("timeout", 0.01, 10**6)]
)
def test_download_times_out(server, timeout_name, interval, count):
    server.responses["/a.csv"] = (200, {}, (time.sleep(interval) or CSV for _ in repeat(0, count)))
    with pytest.raises(RecmillError, match="timed out"):
        refresh_events(f"{server.url}/a.csv", **{timeout_name: 0.2})
