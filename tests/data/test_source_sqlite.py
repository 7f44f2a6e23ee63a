import sqlite3
from contextlib import chdir, closing
from pathlib import Path

import pytest

from pipeline import RecmillError
from pipeline.data.sources.settings import Source
from tests.data.source_helpers import read_items, refresh_events
from tests.logs import orders
from tests.onboarding.commands import init

pytestmark = pytest.mark.usefixtures("in_folder")

QUERY = "SELECT * FROM orders"


def create_database(path):
    Path(path).parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("CREATE TABLE orders AS SELECT 'u' user, 'x' item, 1 time")


@pytest.mark.parametrize(
    "url", ["sqlite:///x.db?timeout=30", "sqlite:///file:x.db?mode=rwc&uri=true"]
)
@pytest.mark.parametrize(
    "query", ["DROP TABLE orders", "PRAGMA user_version = 7", "VACUUM INTO 'copy.db'"]
)
def test_sqlite_source_is_read_only(url, query):
    create_database("x.db")
    expected = Path("x.db").read_bytes()
    with pytest.raises(RecmillError, match="the database refused"):
        refresh_events(url, query=query)
    assert {path.name: path.read_bytes() for path in Path().glob("*.db")} == {"x.db": expected}


def test_sqlite_source_is_not_created():
    with pytest.raises(RecmillError, match="does not exist"):
        refresh_events("sqlite:///x.db?timeout=30", query=QUERY)
    assert not Path("x.db").exists()


@pytest.mark.parametrize("name", ["My%20Shop/x.db", "a?b=c/x.db", "a#b/x?.db", "100%/x%41.db"])
@pytest.mark.parametrize("template", ["{}", "sqlite:///{}", "sqlite:///{}?timeout=30"])
def test_sqlite_path_is_literal(name, template):
    create_database(name)
    refresh_events(template.format(name), query=QUERY)
    assert read_items() == "x"


def test_sqlite_url_may_be_percent_encoded():
    create_database("My Shop/x.db")
    refresh_events("sqlite:///My%20Shop/x.db", query=QUERY)
    assert read_items() == "x"


def test_init_reads_sqlite_in_a_directory_with_url_characters():
    (directory := Path("My%20Shop?#")).mkdir()
    with chdir(directory), closing(sqlite3.connect("x.db")) as connection:
        orders().to_sql("orders", connection, index=False)
        _, settings = init("sqlite:///x.db?timeout=30")
        assert settings.source["events"].location == f"sqlite:///{Path.cwd()}/x.db?timeout=30"


def test_missing_file_in_a_directory_with_a_question_mark_is_no_glob():
    Path("why?").mkdir()
    assert Source(location="why?/orders.csv").effective_mode == "snapshot"


def test_sqlite_source_times_out_when_locked():
    create_database("x.db")
    with closing(sqlite3.connect("x.db")) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        with pytest.raises(RecmillError, match=r"timed out .*database is locked"):
            refresh_events("x.db", query=QUERY, idle_timeout=0.1)


def test_sqlite_source_times_out_on_an_endless_query():
    create_database("x.db")
    query = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
    with pytest.raises(RecmillError, match=r"timed out after 0\.2 s"):
        refresh_events("x.db", query=query, timeout=0.2)
