import socket
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy

from pipeline import RecmillError
from pipeline.data.sources import database
from pipeline.data.sources.credentials import resolve_sources
from pipeline.data.sources.settings import PASSWORD, Source
from tests.dag.project import Project
from tests.logs import orders

ORDERS = orders().set_axis(["order_id", "customer_id", "sku", "name", "ordered_at", "qty"], axis=1)
ORDERS["ordered_at"] = pd.to_datetime(ORDERS["ordered_at"], utc=True).dt.tz_convert("Asia/Tokyo")


@pytest.fixture
def engine(postgres):
    url = sqlalchemy.make_url(postgres[0]).set("postgresql+psycopg", password=postgres[1])
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    ORDERS[:-99].to_sql("orders", engine, index=False, if_exists="replace")
    return engine


def test_a_query_feeds_a_project_and_the_password_is_stored_nowhere(postgres, engine, tmp_path):
    url, password = postgres
    queries = ["--query", "SELECT * FROM orders WHERE sku::text LIKE '0%'"]
    queries += ["--items-query", "SELECT DISTINCT sku, name, 1.50 AS price FROM orders"]
    project = Project.init(tmp_path / "shop", "--data", url, *queries, env={PASSWORD: password})
    said = [project.said, project.run("recmill", "run")]

    ORDERS[-99:].to_sql("orders", engine, index=False, if_exists="append")
    said.append(project.run("recmill", "flow"))
    assert "the champion is version 2" in said[-1]
    events = pd.read_parquet(project / "artifacts/events.parquet")
    assert sorted(events["time"]) == [each.timestamp() for each in ORDERS["ordered_at"]]
    assert set(events["item"]) == set(ORDERS["sku"])
    assert set(pd.read_parquet(project / "artifacts/items.parquet")["number:price"]) == {1.5}

    before = (project / "data/source/events/query.parquet").read_bytes()
    project.env[PASSWORD] = f"not {password}"
    said.append(project.run("recmill", "run", fails=True))
    assert "password authentication failed" in said[-1]
    assert (project / "data/source/events/query.parquet").read_bytes() == before

    secret = password.partition("@")[0]
    assert secret not in "".join(said)
    files = [path for path in project.folder.rglob("*") if path.is_file()]
    assert [path for path in files if secret.encode() in path.read_bytes()] == []


@pytest.fixture
def export(postgres, engine, tmp_path, monkeypatch):
    """A function that exports a query from the server, and returns its rows."""
    monkeypatch.setenv(PASSWORD, postgres[1])

    def export_query(query, location=postgres[0], **settings):
        sources = resolve_sources({"events": Source(location=location, query=query, **settings)})
        database.export_query(sources["events"], tmp_path / "rows.parquet")
        return pd.read_parquet(tmp_path / "rows.parquet")

    return export_query


def test_export_query_cannot_delete_rows(engine, export):
    with pytest.raises(RecmillError, match="the database refused"):
        export("DELETE FROM orders RETURNING *")
    assert len(pd.read_sql_table("orders", engine)) == len(ORDERS) - 99


def test_export_query_cannot_advance_a_sequence(engine, export):
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE SEQUENCE order_numbers")
    with pytest.raises(RecmillError, match="read-only transaction"):
        export("SELECT nextval('order_numbers')")


def test_export_query_times_out_on_a_locked_table(engine, export):
    with engine.begin() as connection:
        connection.exec_driver_sql("LOCK TABLE orders IN ACCESS EXCLUSIVE MODE")
        with pytest.raises(RecmillError, match=r"timed out .*`idle_timeout`"):
            export("SELECT * FROM orders", idle_timeout=0.2)
    assert len(export("SELECT * FROM orders", idle_timeout=5)) == len(ORDERS) - 99


def test_export_query_times_out_on_a_slow_query(export):
    with pytest.raises(RecmillError, match="timed out after 1 s"):
        export("SELECT pg_sleep(600)", timeout=1)


def test_export_query_times_out_on_an_unresponsive_server(export):
    with socket.create_server(("127.0.0.1", 0)) as server:
        location = f"postgresql://shop@127.0.0.1:{server.getsockname()[1]}/postgres"
        with pytest.raises(RecmillError, match="timed out"):
            export("SELECT 1", location, idle_timeout=1)


def test_export_query_redacts_a_truncated_user_name(postgres, export):
    token = "t0ken" * 20
    with pytest.raises(RecmillError, match="password authentication failed") as error:
        export("SELECT 1", postgres[0].replace("shop@", f"{token}@"))
    assert "t0ken" not in str(error.value)


def test_export_query_sends_a_remote_server_no_cleartext_password(engine, export, monkeypatch):
    def reload_rules(text):
        rules_file.write_text(text)
        connection.exec_driver_sql("SELECT pg_reload_conf(), pg_sleep(1)")

    monkeypatch.setattr(database, "is_loopback", lambda host: False)
    assert len(export("SELECT 1")) == 1  # SCRAM needs no TLS.
    with engine.connect() as connection:
        rules_file = Path(connection.exec_driver_sql("SHOW hba_file").scalar())
        rules = rules_file.read_text()
        reload_rules(rules.replace("scram-sha-256", "password"))
        try:
            with pytest.raises(RecmillError, match="SSL was required"):
                export("SELECT 1")
        finally:
            reload_rules(rules)
