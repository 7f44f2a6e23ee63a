import gzip
import hashlib
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import RecmillError
from pipeline.data.log import read_log
from pipeline.data.overlap import repeated_across
from pipeline.data.settings import DataSettings
from pipeline.data.sources import releases
from pipeline.data.sources.refresh import refresh
from pipeline.data.sources.settings import Source
from tests.data.source_helpers import accept_data

pytestmark = pytest.mark.usefixtures("in_folder")

COLUMNS = {"user": "user", "item": "item", "time": "time"}
DATA = DataSettings(events="data/source/events", columns=COLUMNS, ties="basket")


def export(path, *rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("\n".join(["user,item,time", *(f"u,{r[0]},{r[1]}" for r in rows), ""]))
    return Path(path)


def items_from(location, **settings):
    refresh({"events": Source(location=str(location), **settings)})
    accept_data()
    return "".join(sorted(read_log(DATA).rows["item"]))


def stored():
    return {path: path.read_bytes() for path in Path("data").rglob("*") if path.is_file()}


def test_a_snapshot_replaces_the_last_and_touches_nothing_else():
    Path("data/mine.txt").write_text("mine")
    assert items_from(export("a.csv", "x1", "y2")) == "xy"
    assert refresh({"events": Source(location="a.csv")}) == 0
    assert items_from(export("b.csv", "z3")) == "z"
    assert set(map(str, stored())) == {"data/mine.txt", "data/source/events/b.csv"}


@pytest.mark.parametrize("location", ["in box", "in box/**/*.csv*"])
def test_files_accumulate_by_default_from_a_folder_or_glob(location):
    first = export("in box/1.csv", "x1", "x1", "y2")
    Path("in box/README.txt").write_text("These are our orders.")
    Path("in box/.1.csv.swp").write_text("junk")
    assert items_from(location) == "xxy"
    second = export("in box/march/2.csv", "x1", "y2", "z3")
    Path(f"{second}.gz").write_bytes(gzip.compress(second.read_bytes()))
    first.unlink()
    second.unlink()
    assert items_from(location) == "xxyz"


def sent(*rows):
    return items_from(export("in/day.csv", *rows).parent)


def test_a_file_sent_again_corrects_itself_and_one_that_moved_on_adds():
    assert sent("u1", "x2", "y3") == "uxy"
    assert sent("w1", "x2", "y3") == "wxy"
    assert sent("z4") == "wxyz"
    assert sent("z4", "z5") == "wxyzz"
    assert len(stored()) == 3

    Path("in/day.csv").write_text("Internal server error")
    with pytest.raises(RecmillError, match=r"day\.csv: unknown column"):
        items_from("in")
    assert sent("v6") == "vwxyzz"


@pytest.mark.parametrize(
    ("first", "second", "items"),
    [
        pytest.param("a1 b1", "c1 d1", "abcd", id="two parts of one day"),
        pytest.param("a1 b2 c9", "d3 e4", "abcde", id="a mistyped late date"),
        pytest.param("a1 b2 c3", "a1 c3 d4", "acd", id="a correction that goes on"),
        pytest.param("a1 b2 c3", "p1 q2 r3", "pqr", id="corrected ids"),
        pytest.param("a2 b3 c4", "z1 b3 c4 d5", "abcdz", id="a window that rolls"),
        pytest.param("a1 b2 c3 d4 e5", "c3 e5 f6", "abcdef", id="updated rows, then new ones"),
        pytest.param("a1 b3 c5", "a2 b4 c6", "abc", id="another clock"),
        pytest.param("a1 b2 a1 b2", "a1 b2", "ab", id="a doubled file put right"),
        pytest.param("a1 b2 a3 b4", "a2 a5 b6 a7 b8", "aaaaabbbb", id="a late row among repeats"),
    ],
)
def test_a_second_file_of_one_name_replaces_only_what_it_tells_again(first, second, items):
    sent(*first.split())
    assert sent(*second.split()) == items


def test_a_row_whose_status_changed_counts_once_as_the_newer_file_has_it():
    Path("data/9.csv").write_text("user,item,time,state\nu,x,1,paid\nu,y,1,paid\n")
    Path("data/10.csv").write_text("user,item,time,state\nu,x,1,void\nu,y,1,back\nu,z,2,paid\n")
    data = DataSettings(
        events="data", columns=COLUMNS, ties="basket", outcomes={"state": {"back": "return"}}
    )
    rows = read_log(data).rows
    assert sorted(rows["item"].astype("str") + rows["outcome:state"]) == [
        *("xvoid", "yback", "ypaid", "zpaid")
    ]


def test_a_view_in_one_file_and_a_purchase_in_another_both_count():
    for kind in ("view", "buy"):
        Path(f"data/{kind}.csv").write_text(f"user,item,time,type\nu,x,1,{kind}\n")
    data = DataSettings(events="data", columns=COLUMNS, ties="basket", outcomes={"type": {}})
    assert read_log(data).rows["outcome:type"].tolist() == ["buy", "view"]


def test_files_and_sheets_that_are_not_read_are_named():
    export("in/_2024/a.csv", "x1")
    export("in/b.csv.bz2", "y1")
    log = pd.DataFrame({"user": "u", "item": ["p", "q"], "time": 1})
    with pd.ExcelWriter("in/c.xlsx") as book:
        for name, sheet in {
            "A": log,
            "B": log[1:],
            "C": log.rename(columns={"user": "who"}),
        }.items():
            sheet.to_excel(book, sheet_name=name)
    said = []
    refresh({"events": Source(location="in")}, notice=said.append)
    log = read_log(DATA)
    assert sorted(log.rows["item"]) == ["p", "q", "x"]
    assert "such as b.csv.bz2" in said[0]
    assert "sheet 'C' of c.xlsx is not read: unknown column 'user'" in log.notes[0]


@given(st.lists(st.lists(st.sampled_from("xyz")), min_size=1, max_size=4))
def test_a_row_counts_as_often_as_in_the_file_that_has_it_most(files):
    rows = pd.DataFrame(
        [(n, item) for n, file in enumerate(files) for item in file], columns=["n", "item"]
    )
    kept = rows["item"][~repeated_across(rows[["item"]], rows["n"].to_numpy())].tolist()
    assert [kept.count(i) for i in "xyz"] == [max(file.count(i) for file in files) for i in "xyz"]


def test_a_zip_gives_the_files_asked_for_and_none_outside_its_folder():
    with zipfile.ZipFile("a.zip", "w") as archive:
        for name, row in {"in/a.csv": "x1", "b.csv": "y1", "../../../c.csv": "z1"}.items():
            archive.writestr(name, export("scratch.csv", row).read_text())
    assert items_from("a.zip") == "xy"
    assert items_from("a.zip", files="A*") == "x"
    assert not list(Path().rglob("c.csv"))


def test_a_source_may_be_the_folder_that_holds_the_project():
    export("a.csv", "x1")
    export("artifacts/b.csv", "y1")
    export("products.csv", "z1")
    for _ in range(2):
        refresh({"events": Source(location="."), "items": Source(location="products.csv")})
    assert set(map(str, stored())) == {"data/source/events/a.csv", "data/source/items/products.csv"}


def test_a_url_is_downloaded_and_a_failed_refresh_keeps_what_was_there(web):
    folder, url = web
    export(folder / "orders.csv", "x1")
    assert items_from(f"{url}/orders.csv?token=secret") == "x"
    before = stored()

    export(folder / "orders.csv", "y1")
    (folder / "cut.csv.gz").write_bytes(gzip.compress(b"a,b\n" * 99)[:-9])
    (folder / "nothing").mkdir()
    for items, cause in {
        f"{url}/gone.csv?token=secret": "answered 404",
        f"{url}/cut.csv.gz": "cannot be unpacked",
        f"{url}/nothing/": "is a web page",
        str(folder / "nothing"): "holds no data files",
        "gone.csv": "does not exist",
    }.items():
        with pytest.raises(RecmillError, match=f"source.items: .*{cause}"):
            refresh(
                {"events": Source(location=f"{url}/orders.csv"), "items": Source(location=items)}
            )
        assert stored() == before


def test_sqlite_is_read_by_a_query_and_never_written():
    with closing(sqlite3.connect("my shop?.db")) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE t (user, item, time);"
            "INSERT INTO t VALUES (7, 'x', 1), ('b', 'y:z', 2), (NULL, x'0f', 3)"
        )
        assert items_from("my shop?.db", query="SELECT * FROM t WHERE item LIKE '%:z'") == "y:z"
    Path("shop.db.gz").write_bytes(gzip.compress(Path("my shop?.db").read_bytes()))
    assert items_from("shop.db.gz", query="SELECT * FROM t") == "0fxy:z"
    with pytest.raises(RecmillError, match="readonly"):
        items_from("my shop?.db", query="DELETE FROM t RETURNING *")
    with pytest.raises(RecmillError, match="needs a `query`"):
        items_from("my shop?.db")


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@db/x",
        "postgresql://db/x?password=hunter2",
        "https://me:hunter2@db/x",
    ],
)
def test_a_password_in_a_url_is_refused_and_not_repeated(url):
    with pytest.raises(RecmillError, match="RECMILL_SOURCE_PASSWORD") as error:
        Source.parse({"location": url, "query": "SELECT 1"})
    assert "hunter2" not in str(error.value)


def test_a_release_is_kept_only_with_the_right_checksum(web, monkeypatch):
    (folder, url), content, progress = web, b"PK" * 99_999, []
    (folder / "ml-10m.zip").write_bytes(content)

    def fetch():
        return releases.fetch_release(
            "ml-10m", Path("here"), url, lambda *now: progress.append(now)
        )

    with pytest.raises(RecmillError, match="discarded: it has the md5 checksum"):
        fetch()
    assert not list(Path("here").iterdir())
    monkeypatch.setitem(releases.CHECKSUMS, "ml-10m", f"md5:{hashlib.md5(content).hexdigest()}")
    assert fetch().read_bytes() == content
    assert progress[-1] == (len(content), len(content))

    Path("here/ml-10m.zip").write_text("mine")
    with pytest.raises(RecmillError, match="is there already"):
        fetch()
    assert Path("here/ml-10m.zip").read_text() == "mine"
