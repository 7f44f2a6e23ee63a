"""Joining the pages of a download into one file, so that rows repeated across pages all count."""

import codecs
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pipeline.data.members import JSON_SUFFIXES, TEXT_SUFFIXES
from pipeline.errors import RecmillError

_MAX_JSON_PAGE_BYTES = 64 << 20
_MAX_HEADER_BYTES = 1 << 20
_NEXT_PAGE_KEY = re.compile(
    r"(?i)(@odata\.)?next_?(page|records)?_?(url|uri|link|token|cursor)?|has_?(more|next)_?(page)?"
)


def join_pages(pages: list[Path], suffix: str, target: Path) -> str:
    """Write the rows of `pages` to `target`, and return the suffix of its format."""
    if suffix not in TEXT_SUFFIXES:
        raise RecmillError(f"the download is paged, which is not supported for {suffix} files")
    header = b""
    with target.open("wb") as output:
        for page in pages:
            if suffix in JSON_SUFFIXES and (records := _read_records(page)) is not None:
                output.writelines(json.dumps(record).encode() + b"\n" for record in records)
                continue
            with page.open("rb") as file:
                line = file.readline(_MAX_HEADER_BYTES).removeprefix(codecs.BOM_UTF8)
                if b"\0" in line:
                    raise RecmillError("the download is paged, which is not supported for UTF-16")
                if suffix in JSON_SUFFIXES or line.rstrip(b"\r\n") != header:
                    output.write(line)
                header = header or line.rstrip(b"\r\n")
                shutil.copyfileobj(file, output)
                if line:
                    file.seek(-1, 2)
                    output.write(b"" if file.read() == b"\n" else b"\n")
    return ".jsonl" if suffix in JSON_SUFFIXES else suffix


def check_last_page(page: Path) -> None:
    """Refuse a JSON response whose body, and no `Link` header, announces another page."""
    document = _parse_json(page) if page.stat().st_size <= _MAX_JSON_PAGE_BYTES else None
    if isinstance(document, dict) and _find_record_lists(document):
        for key, value in _iterate_fields(document):
            if value and _NEXT_PAGE_KEY.fullmatch(key):
                raise RecmillError(
                    f"the response is incomplete: its JSON field {key!r} announces another page, "
                    "and only `Link: rel=next` headers are followed"
                )


def _iterate_fields(document: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the top-level fields, and those one level down, such as `links.next`."""
    for key, value in document.items():
        yield key, value
        if isinstance(value, dict):
            yield from value.items()


def _read_records(page: Path) -> list[Any] | None:
    """Return the records of a JSON array, bare or in an object; None for JSON Lines."""
    if page.stat().st_size > _MAX_JSON_PAGE_BYTES:
        raise RecmillError(f"a JSON page has over {_MAX_JSON_PAGE_BYTES:,} bytes")
    document = _parse_json(page)
    if document is None:
        if not all(map(_is_json_object, filter(bytes.strip, page.read_bytes().splitlines()))):
            raise RecmillError("a page of the download is truncated, or is not JSON")
        return None
    if isinstance(document, list):
        return document
    if not isinstance(document, dict) or len(record_lists := _find_record_lists(document)) > 1:
        raise RecmillError("a JSON page must contain exactly one array of records")
    if record_lists:
        return record_lists[0]
    is_empty_page = page.suffix == ".json" and [] in document.values()
    return [] if is_empty_page else [document]


def _find_record_lists(document: dict[str, Any]) -> list[list[Any]]:
    arrays = (value for value in document.values() if isinstance(value, list) and value)
    return [array for array in arrays if isinstance(array[0], dict)]


def _is_json_object(line: bytes) -> bool:
    return isinstance(_parse_json(line), dict)


def _parse_json(source: Path | bytes) -> Any:
    with suppress(ValueError, RecursionError):
        # Fractions stay text, so that they keep their digits.
        content = source.read_bytes() if isinstance(source, Path) else source
        return json.loads(content, parse_float=str)
    return None
