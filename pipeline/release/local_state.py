"""What a project's own files say about its champion. Reading them does not load MLflow."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pipeline.errors import MachineError, RecmillError
from pipeline.files import read_json
from pipeline.project import ARTIFACTS, MLFLOW_DATABASE, REGISTERED
from pipeline.serving_files import CHAMPION

# A copy of the move that holds the champion. It is outside .recmill/, to outlive the registry.
HOLD = ARTIFACTS / "hold.json"

# Key prefixes of the registered model's tags.
MOVE_PREFIX = "move."
PENDING_PREFIX = "pending."

# Primary result codes. SQLITE_ERROR is a missing table, as in a file of 0 bytes.
_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def read_receipt(root: Path = Path()) -> dict[str, Any]:
    return _read_optional_json(root / REGISTERED)


def read_hold(root: Path = Path()) -> dict[str, Any]:
    return _read_optional_json(root / HOLD)


def read_installed_version(root: Path = Path()) -> str | None:
    try:
        return read_json(root / CHAMPION / "model.json")["about"]["version"]
    except FileNotFoundError, KeyError, ValueError:
        return None


def make_lost_hold_error(root: Path = Path()) -> RecmillError:
    move = read_hold(root)["move"]
    return RecmillError(
        f"version {move['version']} is on hold since the {move['action']} by {move['who']}, but "
        "the registry has no record of that: it was deleted or replaced. Restore "
        f"{MLFLOW_DATABASE} from a backup, or check MLFLOW_TRACKING_URI. Otherwise "
        "`recmill promote --resume` lifts the hold, and the next run releases its winner"
    )


@contextmanager
def open_database(root: Path = Path()) -> Iterator[sqlite3.Connection]:
    """Open the project's MLflow database, for one transaction."""
    uri = f"{(root / MLFLOW_DATABASE).resolve().as_uri()}?mode=rw"
    try:
        with closing(sqlite3.connect(uri, timeout=60, uri=True)) as database, database:
            yield database
    except sqlite3.Error as error:
        raise translate_sqlite_error(error, str(MLFLOW_DATABASE)) from None


def translate_sqlite_error(error: sqlite3.Error, database_name: str) -> RecmillError:
    if error.sqlite_errorcode & 0xFF not in _DAMAGE_CODES:
        return MachineError(f"cannot use {database_name}: {error}")
    resume_step = " and run `recmill promote --resume`" if HOLD.exists() else ""
    return RecmillError(
        f"{database_name} is damaged ({error}). Restore it from a backup, or delete it"
        f"{resume_step}: the next run then starts a new registry, without the earlier versions"
    )


def _read_optional_json(path: Path) -> dict[str, Any]:
    try:
        return read_json(path)
    except FileNotFoundError:
        return {}
