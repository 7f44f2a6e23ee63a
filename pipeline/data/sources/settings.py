"""The `source` section of `params.yaml`."""

import re
from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from pipeline.data.members import is_many
from pipeline.data.table_formats import is_delta_table
from pipeline.project import DATA
from pipeline.strict import Strict, refuse

# Each source fills the folder of its name in here.
FOLDER = DATA / "source"
PASSWORD = "RECMILL_SOURCE_PASSWORD"
QUERY_REQUIRED = "a database needs a query (`--query`); other URLs are http(s)"

_MAX_TIMEOUT_SECONDS = 7 * 24 * 3600

Mode = Literal["snapshot", "append"]


def is_sqlite_url(location: str) -> bool:
    return location.startswith(("sqlite://", "sqlite+pysqlite://"))


def is_server_url(location: str) -> bool:
    """Return whether `location` is a URL that may contain a secret, which is any but SQLite's."""
    return bool(re.match(r"[\w+]+://", location)) and not is_sqlite_url(location)


def parse_variable_name(location: str) -> str | None:
    """Return NAME if `location` is `$NAME`, a reference to a variable that contains the URL."""
    match = re.fullmatch(r"\$([A-Za-z_][A-Za-z0-9_]*)", location)
    return match[1] if match else None


class Source(Strict):
    location: str = Field(repr=False)
    files: str | None = None
    query: str | None = None
    mode: Mode | None = None
    # Seconds for the whole download or query.
    timeout: float = Field(3600, gt=0, le=_MAX_TIMEOUT_SECONDS)
    # Seconds to wait for a connection, a lock or the next bytes. The default depends on `kind`.
    idle_timeout: float | None = Field(None, gt=0, le=_MAX_TIMEOUT_SECONDS)

    @property
    def kind(self) -> Literal["path", "url", "database", "variable"]:
        if parse_variable_name(self.location):
            return "variable"
        if re.match(r"https?://", self.location, re.IGNORECASE):
            return "url"
        return "database" if re.match(r"[\w+]+://", self.location) else "path"

    @property
    def path(self) -> Path:
        return Path(self.location).expanduser()

    @property
    def effective_mode(self) -> Mode:
        if self.kind != "path":
            return self.mode or "snapshot"
        if is_delta_table(self.path):
            return "snapshot"  # Appending would restore deleted rows.
        return self.mode or ("append" if is_many(self.path) else "snapshot")

    @property
    def effective_idle_timeout(self) -> float:
        return min(self.idle_timeout or (120 if self.kind == "url" else 30), self.timeout)

    @field_validator("location")
    @classmethod
    def _no_password(cls, location: str) -> str:
        if not is_server_url(location):
            return location
        in_url = r"[\w+]+://([^/@:]*:(?!\d+/).*@|.*[?&;](password|pwd)=)"
        if re.match(in_url, location, re.IGNORECASE):
            raise ValueError(f"take the password out of the URL, and put it in ${PASSWORD}")
        try:
            urlsplit(location)
        except ValueError:  # Its message quotes the URL.
            raise ValueError("the URL has an invalid host") from None
        return location

    @model_validator(mode="after")
    def _database_has_a_query(self) -> Self:
        if self.kind == "database" and self.query is None:
            raise refuse(("query",), QUERY_REQUIRED)
        return self
