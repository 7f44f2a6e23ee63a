"""From what the user pointed at to the `source` section, with its files in `data/source/`."""

import copy
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.data.log import files_at
from pipeline.data.members import SQLITE
from pipeline.data.reading.names import plain
from pipeline.data.reading.tables import Layout, peek
from pipeline.data.sources.credentials import ResolvedSource, resolve_sources
from pipeline.data.sources.refresh import refresh
from pipeline.data.sources.settings import FOLDER, Source
from pipeline.data.sources.sqlite import format_sqlite_url
from pipeline.errors import RecmillError
from pipeline.onboarding.formats import Format, all_formats, format_named
from pipeline.onboarding.headers import ROLES, named_like
from pipeline.onboarding.request import OPTIONS, Request


@dataclass(frozen=True)
class Located:
    sources: dict[str, dict[str, str]]
    format: str | None
    # What the format says of the `data` section.
    data: dict[str, Any]
    notes: list[str]


def locate(request: Request) -> Located:
    location = request.locations["events"]
    resolved = resolve_sources(request.parse_sources())
    source = resolved["events"]
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        downloads, notes = {}, list[str]()
        path = source.path
        if source.kind == "url":
            from pipeline.data.sources.download import download

            try:
                downloaded = downloads[source.location] = download(source, Path(scratch))
            except RecmillError as error:
                raise RecmillError(f"source.events: {error}") from None
            path = _link_remote_name(downloaded.path, downloaded.remote_name)

        def fetched(sources: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
            sources |= {
                key: _entry(key, resolved[key], request) for key in resolved if key != "events"
            }
            sources["events"] |= request.options
            parsed = {key: Source.parse(each, ("source", key)) for key, each in sources.items()}
            sources["events"]["mode"] = parsed["events"].effective_mode
            shutil.rmtree(FOLDER, ignore_errors=True)
            notes.clear()
            refresh(parsed, downloads, notes.append)
            return sources

        def as_format(name: str, insist: bool) -> Located | None:
            form = format_named(name)
            if source.kind == "database":
                sources = {
                    key: {"location": location, "query": q} for key, q in form.queries.items()
                }
                sources.setdefault("events", {"location": location})
            elif not (sources := form.sources(path, location, insist)):
                return None
            located = Located(fetched(sources), name, copy.deepcopy(form.data), notes)
            return located if insist or _has_the_columns(form) else None

        if request.format:
            located = as_format(request.format, insist=True)
            assert located is not None
            return located
        if source.kind != "database" and not request.options.keys() & {"query", "files"}:
            for name in all_formats():
                try:
                    if located := as_format(name, insist=False):
                        return located
                except RecmillError:
                    continue  # Only its name was that of the format's file.
        return Located(fetched({"events": _entry("events", source, request)}), None, {}, notes)


def _link_remote_name(path: Path, remote_name: str) -> Path:
    """Return `path` under the name that a format is recognized by. That name is never printed."""
    if path.suffix == ".zip" or remote_name.lower().endswith(".zip"):
        return path
    try:
        (link := path.with_name(remote_name)).symlink_to(path.name)
    except OSError, ValueError:  # Not a valid file name, so not that of a format.
        return path
    return link


def _entry(key: str, source: ResolvedSource, request: Request) -> dict[str, str]:
    """For a database with no query, the one table that has the columns."""
    location = request.locations[key]
    if key in request.queries:
        return {"location": location, "query": request.queries[key]}
    is_file = (
        source.kind == "path" and source.path.suffix.lower() in SQLITE and source.path.is_file()
    )
    if not (is_file or source.kind == "database") or (
        key == "events" and "query" in request.options
    ):
        return {"location": location}

    from pipeline.data.sources.database import list_tables

    def has(role: str, columns: list[str]) -> bool:
        told = request.columns.get(role)
        return bool(named_like([[plain(told)]] if told else ROLES[role], columns))

    sides = {"events": ["user", "item"], "items": ["item"], "users": ["user"]}.get(key)
    if sides is None:
        raise RecmillError(f"--{OPTIONS[key]} takes files, not a database")
    if is_file:
        source = source.model_copy(update={"location": format_sqlite_url(source.path)})
    queries = list_tables(source)
    fitting = [
        query
        for query, columns in queries.items()
        if [side for side in ("user", "item") if has(side, columns)] == sides
    ]
    if len(fitting) != 1:
        option = "--query SQL" if key == "events" else f"--{key}-query SQL"
        listing = "".join(
            f"\n  {query}: {', '.join(columns)}" for query, columns in queries.items()
        )
        raise RecmillError(f"cannot tell which table holds the {key}; give `{option}`.{listing}")
    return {"location": location, "query": fitting[0]}


def _has_the_columns(form: Format) -> bool:
    columns = set(map(plain, form.data.get("columns", {}).values()))
    cells, has_header = peek(files_at(FOLDER / "events")[0], Layout(), columns)
    if not has_header:
        return cells.shape[1] == len(form.data.get("names", ()))
    return columns <= set(map(plain, cells))
