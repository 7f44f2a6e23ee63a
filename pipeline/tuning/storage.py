"""Where a study is kept: in a journal file for one process, or in PostgreSQL for several."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from optuna.exceptions import StorageInternalError, UpdateFinishedTrialError
from optuna.storages import BaseStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage

from pipeline.errors import MachineError, RecmillError

if TYPE_CHECKING:
    from sqlalchemy import Connection

# In the environment, since such a URL may hold a password.
STUDY_STORAGE = "RECMILL_STUDY_STORAGE"

# The server gives up a worker whose machine has been silent for a minute.
_KEEPALIVES = {"tcp_keepalives_idle": 30, "tcp_keepalives_interval": 10, "tcp_keepalives_count": 3}


@dataclass(frozen=True)
class Home:
    storage: BaseStorage
    name: str
    # Says whether this worker has got the trial of that number. It is free again if they die.
    claim: Callable[[int], AbstractContextManager[bool]]


@contextmanager
def home_of(journal: Path) -> Iterator[Home]:
    """No other process may be using `journal`. In a database, the study has that file's name."""
    if not (url := os.environ.get(STUDY_STORAGE)):
        yield Home(_in_file(journal), "study", lambda _: nullcontext(True))
        return
    with _connected(url) as connection:
        # Two workers that made Optuna's tables at once would clash.
        with _locked(connection, "recmill", 0, wait=True):
            storage = RDBStorage(connection.engine.url.render_as_string(hide_password=False))
        yield Home(storage, journal.stem, partial(_locked, connection, journal.stem))
        storage.engine.dispose()


def _in_file(journal: Path) -> JournalStorage:
    journal.parent.mkdir(parents=True, exist_ok=True)
    # A killed writer may have left its lock, and half a line.
    Path(f"{journal}.lock").unlink(missing_ok=True)
    with journal.open("ab") as file:
        file.truncate(journal.read_bytes().rfind(b"\n") + 1)
    return JournalStorage(JournalFileBackend(str(journal), JournalFileOpenLock(str(journal))))


@contextmanager
def _connected(location: str) -> Iterator[Connection]:
    import sqlalchemy

    if not location.startswith(("postgresql:", "postgres:", "postgresql+")):
        raise RecmillError(f"${STUDY_STORAGE} takes a URL such as postgresql://user@host/database")
    try:
        url = sqlalchemy.make_url(location).set(drivername="postgresql+psycopg")
        engine = sqlalchemy.create_engine(
            url, poolclass=sqlalchemy.NullPool, isolation_level="AUTOCOMMIT"
        )
    except sqlalchemy.exc.ArgumentError, ValueError:  # Their text may show the URL.
        raise RecmillError(f"${STUDY_STORAGE} is not a valid URL") from None
    except ImportError:
        raise RecmillError(f"${STUDY_STORAGE} needs recmill's extra `postgres`") from None
    if "@" in (url.host or ""):  # The rest of the password, which an error would show.
        raise RecmillError(f"in ${STUDY_STORAGE}, write a password's @ as %40")
    try:
        with engine.connect() as connection:
            for name, value in _KEEPALIVES.items():
                connection.exec_driver_sql(f"SET {name} = {value}")
            yield connection
    except (sqlalchemy.exc.DBAPIError, StorageInternalError, UpdateFinishedTrialError) as error:
        cause = str(getattr(error, "orig", error)).strip()
        raise MachineError(f"the database at ${STUDY_STORAGE} failed: {cause}") from None


@contextmanager
def _locked(connection: Connection, name: str, number: int, wait: bool = False) -> Iterator[bool]:
    """PostgreSQL frees an advisory lock when its holder's connection ends, however it ends."""

    def call(function: str) -> object:
        return connection.exec_driver_sql(
            f"SELECT {function}(hashtext(%s), %s)", (name, number)
        ).scalar()

    is_ours = call("pg_advisory_lock" if wait else "pg_try_advisory_lock") is not False
    yield is_ours
    if is_ours:
        call("pg_advisory_unlock")
