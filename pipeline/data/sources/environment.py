"""Source variables: read from the process environment or from `.recmill/environment`."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from pipeline.data.sources.settings import is_server_url
from pipeline.errors import RecmillError
from pipeline.files import replacing
from pipeline.project import STATE

# Ignored by git. The systemd unit reads it as its EnvironmentFile.
ENVIRONMENT_FILE = STATE / "environment"
ENVIRONMENT_FILE_MODE = 0o600


def format_variable_name(source_name: str, suffix: str) -> str:
    return f"RECMILL_SOURCE_{source_name.upper().replace('-', '_')}_{suffix}"


def read_variables(root: Path = Path()) -> dict[str, str]:
    """Return the variables of the project at `root`. The process environment takes precedence."""
    stored = dotenv_values(root / ENVIRONMENT_FILE, interpolate=False)
    return {name: value for name, value in stored.items() if value is not None} | dict(os.environ)


def write_variables(root: Path, variables: Mapping[str, str]) -> None:
    """Append `variables` to the project's environment file, which only its owner may read."""
    if not variables:
        return
    path = (root / ENVIRONMENT_FILE).resolve()
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    with replacing(path) as temporary_path:
        temporary_path.touch(mode=ENVIRONMENT_FILE_MODE)
        temporary_path.write_text(append_variables(text, variables), encoding="utf-8")


def append_variables(text: str, variables: Mapping[str, str]) -> str:
    """Return `text`, the content of an environment file, with `variables` defined at its end."""
    if text and not text.endswith("\n"):
        text += "\n"
    for name, value in variables.items():
        # systemd and python-dotenv parse these two escapes identically.
        escaped = value.replace("\\", "\\\\").replace('"', '\\"')
        text += f'{name}="{escaped}"\n'
    return text


def replace_urls(locations: Mapping[str, str], root: Path) -> tuple[dict[str, str], dict[str, str]]:
    """Return `locations` with each server URL replaced by `$NAME`, and the variables to define.

    Every URL is replaced, because a token in a path cannot be recognized.
    """
    defined = read_variables(root)
    names_by_url: dict[str, str] = {}
    for source_name, url in locations.items():
        if not is_server_url(url) or url in names_by_url:
            continue
        if not url.isprintable():
            raise RecmillError(f"source.{source_name}: the URL contains a control character")
        name, number = format_variable_name(source_name, "URL"), 1
        while defined.setdefault(name, url) != url:
            number += 1
            name = format_variable_name(source_name, f"URL_{number}")
        names_by_url[url] = name
    references = {
        source_name: f"${names_by_url[location]}" if location in names_by_url else location
        for source_name, location in locations.items()
    }
    return references, {name: url for url, name in names_by_url.items()}


def get_locations(section: Any) -> dict[str, str]:
    """Return the locations in a `source` section that has not been validated."""
    return {
        name: entry["location"]
        for name, entry in (section.items() if isinstance(section, dict) else ())
        if isinstance(name, str)
        and isinstance(entry, dict)
        and isinstance(entry.get("location"), str)
    }


def move_source_urls(document: Any, root: Path = Path()) -> list[str]:
    """Move the URLs in `document`, a loaded `params.yaml`, to the project's environment file.

    Return the names of the new variables. The caller saves `document`. Idempotent.
    """
    locations = get_locations(document.get("source"))
    references, variables = replace_urls(locations, root)
    write_variables(root, variables)
    for name, reference in references.items():
        if reference != locations[name]:
            document["source"][name]["location"] = reference
    return list(variables)


@contextmanager
def set_variables(variables: Mapping[str, str]) -> Iterator[None]:
    """Define `variables` in the process environment for the duration of the block."""
    added = {name: value for name, value in variables.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]
