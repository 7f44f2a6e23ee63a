"""Opening a SQLite file read-only, from a path or a `sqlite:///` URL."""

import sqlite3
import time
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode

from pipeline.errors import RecmillError

# URI parameters that change how a file is read. `mode` is always `ro`.
_READ_OPTIONS = ("immutable", "nolock", "vfs")
_INSTRUCTIONS_PER_DEADLINE_CHECK = 1_000_000


def format_sqlite_url(path: Path, query: str = "") -> str:
    return f"sqlite:///{path.absolute()}" + (f"?{query}" if query else "")


def parse_sqlite_url(url: str) -> tuple[Path, str]:
    """Return the file and the query string. A file that exists may have `%`, `?` or `#` in it."""
    text = url.partition(":///")[2]
    before, separator, query = text.rpartition("?")
    candidates = [(text, ""), (before, query)] if separator else [(text, "")]
    name, query = candidates[-1]
    candidates.append((unquote(name).removeprefix("file:"), query))
    for candidate_name, candidate_query in candidates:
        if (path := Path(candidate_name).expanduser()).is_file():
            return path, candidate_query
    raise RecmillError(f"the SQLite file {name!r} does not exist")


def connect_sqlite(url: str, lock_timeout: float, timeout: float) -> sqlite3.Connection:
    """`timeout=N` in `url` overrides `lock_timeout`. Queries are interrupted after `timeout`."""
    path, query = parse_sqlite_url(url)
    options = dict(parse_qsl(query))
    try:
        lock_timeout = min(float(options.get("timeout", lock_timeout)), timeout)
    except ValueError:
        raise RecmillError("`timeout` in the SQLite URL must be a number of seconds") from None
    read_options = {name: options[name] for name in _READ_OPTIONS if name in options}
    uri = f"{path.resolve().as_uri()}?{urlencode(read_options | {'mode': 'ro'})}"
    connection = sqlite3.connect(uri, uri=True, timeout=lock_timeout)
    # ATTACH and VACUUM INTO would write other files.
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    deadline = time.monotonic() + timeout
    connection.set_progress_handler(
        lambda: time.monotonic() > deadline, _INSTRUCTIONS_PER_DEADLINE_CHECK
    )
    return connection
