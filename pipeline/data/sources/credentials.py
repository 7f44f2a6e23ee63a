"""Resolving each source's URL and password, and keeping both out of messages."""

import ipaddress
import re
from collections.abc import Mapping
from urllib.parse import unquote, unquote_plus, urlsplit

from pydantic import Field

from pipeline.data.sources.environment import (
    ENVIRONMENT_FILE,
    format_variable_name,
    read_variables,
)
from pipeline.data.sources.settings import (
    PASSWORD,
    Source,
    is_server_url,
    is_sqlite_url,
    parse_variable_name,
)
from pipeline.errors import RecmillError

_MIN_SECRET_LENGTH = 4
# A server may truncate what it quotes, as PostgreSQL does to a user name.
_SECRET_PREFIX_LENGTH = 16


class ResolvedSource(Source):
    """A source whose `location` is never a variable. `location` must not be printed or stored."""

    password: str | None = Field(None, repr=False)

    @property
    def display_name(self) -> str:
        """A path in full; of a URL, only the scheme, host and port."""
        if not is_server_url(self.location):
            return self.location
        parts = urlsplit(self.location)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"

    def redact(self, text: str) -> str:
        """Replace the password and the URL's user name, path segments and query values."""
        secrets = {self.password} if self.password else set()
        if is_server_url(self.location):
            parts = urlsplit(self.location)
            values = [pair.split("=", 1)[-1] for pair in parts.query.split("&")]
            encoded = [parts.username or "", parts.password or "", *parts.path.split("/"), *values]
            secrets |= {
                decode(value)
                for value in encoded
                for decode in (str, unquote, unquote_plus)
                if len(value) >= _MIN_SECRET_LENGTH
            }
        for secret in sorted(secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
            if len(secret) > _SECRET_PREFIX_LENGTH:
                text = re.sub(re.escape(secret[:_SECRET_PREFIX_LENGTH]) + r"[^\s\"']*", "***", text)
        return text


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def resolve_sources(sources: Mapping[str, Source]) -> dict[str, ResolvedSource]:
    variables = read_variables()
    locations = {
        name: _resolve_location(name, source.location, variables)
        for name, source in sources.items()
    }
    passwords = _select_passwords(locations, variables)
    return {
        # Not validated again: a URL in a variable may contain its password.
        name: ResolvedSource.model_construct(**dict(source)).model_copy(
            update={"location": locations[name], "password": passwords.get(name)}
        )
        for name, source in sources.items()
    }


def _resolve_location(source_name: str, location: str, variables: Mapping[str, str]) -> str:
    if variable_name := parse_variable_name(location):
        location = variables.get(variable_name, "").strip()
        if not (is_server_url(location) or is_sqlite_url(location)):
            raise RecmillError(
                f"source.{source_name}: ${variable_name} is {'no URL' if location else 'not set'}; "
                f"set it to the source's URL, in the environment or in {ENVIRONMENT_FILE}"
            )
    if is_server_url(location):
        try:
            # Raises for a port that is not a number, as when a password contains an unescaped `/`.
            _ = urlsplit(location).port
        except ValueError:
            raise RecmillError(
                f"source.{source_name}: the URL has an invalid host or port; percent-encode any "
                "`/`, `?`, `#` or `@` in its user name and password"
            ) from None
    return location


def _select_passwords(locations: Mapping[str, str], variables: Mapping[str, str]) -> dict[str, str]:
    """Return passwords by source name. Only sources with the same account share one."""
    accounts: dict[str, tuple[object, ...]] = {}
    for name, location in locations.items():
        if is_server_url(location):
            parts = urlsplit(location)
            is_http = parts.scheme in ("http", "https")
            if parts.password is None and (parts.username or not is_http):
                # A database URL can name its host or user in the query.
                accounts[name] = (parts.scheme, parts.netloc.lower(), is_http or parts.query)

    explicit = {
        name: variables[variable_name]
        for name in accounts
        if (variable_name := format_variable_name(name, "PASSWORD")) in variables
    }
    by_account = {accounts[name]: password for name, password in explicit.items()}
    remaining = [name for name in accounts if accounts[name] not in by_account]
    default = variables.get(PASSWORD)
    if remaining and default and default not in explicit.values():
        if len({accounts[name] for name in remaining}) > 1:
            names = ", ".join(f"${format_variable_name(name, 'PASSWORD')}" for name in remaining)
            raise RecmillError(
                f"${PASSWORD} is ambiguous: the sources {', '.join(remaining)} use different "
                f"servers or user names. Set {names} instead; an empty value means no password"
            )
        by_account[accounts[remaining[0]]] = default
    return {name: by_account.get(account, "") for name, account in accounts.items()} | explicit
