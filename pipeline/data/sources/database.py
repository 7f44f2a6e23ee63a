"""The rows of a SQL query, as a Parquet file of text."""

import math
import os
import re
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from threading import Thread

import pyarrow as pa
import sqlalchemy
from pyarrow import parquet
from sqlalchemy.exc import OperationalError, SQLAlchemyError

from pipeline.data.limits import check_size
from pipeline.data.reading.records import as_cells
from pipeline.data.sources.credentials import ResolvedSource, is_loopback
from pipeline.data.sources.settings import PASSWORD, is_sqlite_url
from pipeline.data.sources.sqlite import connect_sqlite
from pipeline.errors import RecmillError

_BATCH_ROWS = 100_000
# By dialect. With any other, the transaction is only rolled back.
_READ_ONLY_STATEMENTS = {
    "postgresql": "SET TRANSACTION READ ONLY",
    "mysql": "SET SESSION TRANSACTION READ ONLY",
    "mariadb": "SET SESSION TRANSACTION READ ONLY",
    "oracle": "SET TRANSACTION READ ONLY",
    "sqlite": "PRAGMA query_only = ON",
}
_LOCK_TIMEOUT_MESSAGE = re.compile("lock timeout|database is locked|timeout expired")


def export_query(source: ResolvedSource, target: Path) -> None:
    def write_rows(connection: sqlalchemy.Connection) -> None:
        # Streamed, never committed, and with no `%` or `:` taken for a parameter.
        streaming = connection.execution_options(stream_results=True, no_parameters=True)
        result = streaming.exec_driver_sql(source.query or "")
        schema = pa.schema([(name, pa.large_string()) for name in result.keys()])  # noqa: SIM118
        row_count = 0
        with parquet.ParquetWriter(target, schema) as writer:
            for rows in result.partitions(_BATCH_ROWS):
                check_size("the query", row_count := row_count + len(rows), "rows")
                columns = [pa.array(column) for _, column in as_cells(rows).items()]
                writer.write_table(pa.table(columns, schema=schema))

    _run_with_timeout(source, write_rows)


def list_tables(source: ResolvedSource) -> dict[str, list[str]]:
    """The columns of each table and view, under a query that reads it."""

    def inspect_tables(connection: sqlalchemy.Connection) -> dict[str, list[str]]:
        inspector, quote = sqlalchemy.inspect(connection), connection.dialect.identifier_preparer
        return {
            f"SELECT * FROM {quote.quote(name)}": [c["name"] for c in inspector.get_columns(name)]
            for name in (*inspector.get_table_names(), *inspector.get_view_names())
        }

    return _run_with_timeout(source, inspect_tables)


def _run_with_timeout[T](source: ResolvedSource, read: Callable[[sqlalchemy.Connection], T]) -> T:
    """Call `read` in a daemon thread, since no driver option bounds a server that hangs."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            with _connect(source) as connection:
                _restrict_transaction(connection, source)
                result = read(connection)
            future.set_result(result)
        except BaseException as error:
            future.set_exception(error)

    deadline = time.monotonic() + source.timeout
    Thread(target=run, daemon=True).start()
    try:
        return future.result(source.timeout)
    except ImportError as error:
        raise RecmillError(
            f"{error}; install the database's driver (for PostgreSQL, recmill's extra `postgres`)"
        ) from None
    except RecmillError:
        raise
    # Drivers raise the last two for an invalid URL option.
    except (TimeoutError, SQLAlchemyError, TypeError, ValueError) as error:
        if time.monotonic() >= deadline:
            raise RecmillError(
                f"the query timed out after {source.timeout:g} s (the source's `timeout`)"
            ) from None
        raise RecmillError(_describe_error(error, source)) from None


def _describe_error(error: Exception, source: ResolvedSource) -> str:
    cause = str(getattr(error, "orig", None) or error).strip()
    if _LOCK_TIMEOUT_MESSAGE.search(cause):
        return f"the database timed out (the source's `idle_timeout`): {source.redact(cause)}"
    hint = f"\nThe password is taken from ${PASSWORD} or $RECMILL_SOURCE_<NAME>_PASSWORD."
    return f"the database refused: {source.redact(cause)}{hint if 'password' in cause else ''}"


def _connect(source: ResolvedSource) -> sqlalchemy.Connection:
    create_engine = partial(sqlalchemy.create_engine, poolclass=sqlalchemy.NullPool)
    idle_timeout = source.effective_idle_timeout
    if is_sqlite_url(source.location):
        creator = partial(connect_sqlite, source.location, idle_timeout, source.timeout)
        return create_engine("sqlite://", creator=creator).connect()
    url = sqlalchemy.make_url(source.location).set(password=source.password or None)
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    if not url.drivername.startswith("postgresql+psycopg"):
        return create_engine(url).connect()

    url = url.set(query={"connect_timeout": str(math.ceil(idle_timeout)), **url.query})
    ssl_mode = url.query.get("sslmode") or os.environ.get("PGSSLMODE")
    is_local = is_loopback(url.host or "") and not url.query.keys() & {"host", "hostaddr"}
    if is_local or ssl_mode in ("require", "verify-ca", "verify-full"):
        return create_engine(url).connect()
    # TLS is optional here, so a server that asks for the password in clear text must provide it.
    try:
        return create_engine(url.set(query={"require_auth": "!password", **url.query})).connect()
    except OperationalError as error:
        if "cleartext password" not in str(error):
            raise
    return create_engine(url.update_query_dict({"sslmode": "require"})).connect()


def _restrict_transaction(connection: sqlalchemy.Connection, source: ResolvedSource) -> None:
    if statement := _READ_ONLY_STATEMENTS.get(connection.dialect.name):
        connection.exec_driver_sql(statement)
    if connection.dialect.name == "postgresql":
        timeouts = {"lock": source.effective_idle_timeout, "statement": source.timeout}
        for name, seconds in timeouts.items():
            connection.exec_driver_sql(f"SET LOCAL {name}_timeout = {math.ceil(seconds * 1000)}")
