"""Downloading a source to one file: every page, completely decoded, under a non-secret name."""

import mimetypes
from dataclasses import dataclass
from email.message import Message
from pathlib import Path, PurePosixPath

import httpx

from pipeline.data.limits import check_size
from pipeline.data.members import DATA_SUFFIXES, JSON_SUFFIXES, Member
from pipeline.data.sources.credentials import ResolvedSource
from pipeline.data.sources.pages import check_last_page, join_pages
from pipeline.data.sources.session import ProgressCallback, find_next_url, open_session
from pipeline.data.sources.unpacking import Unpacker
from pipeline.errors import RecmillError
from pipeline.files import digest

_GZIP_MAGIC = b"\x1f\x8b"
_SUFFIXES = (*DATA_SUFFIXES, ".zip")
_SUFFIXES_BY_TYPE = {"application/x-ndjson": ".jsonl", "application/jsonl": ".jsonl"}


@dataclass(frozen=True)
class Download:
    path: Path
    # From the URL or Content-Disposition, without `.gz`. It may contain a token.
    remote_name: str


def download(
    source: ResolvedSource, directory: Path, on_progress: ProgressCallback = lambda *_: None
) -> Download:
    """`on_progress` gets the bytes so far, and the total if the server tells it."""
    pages: list[Path] = []
    visited: set[httpx.URL] = set()
    byte_count = 0
    unpacker = Unpacker()
    with open_session(source) as session:
        url: httpx.URL | None = session.url
        while url is not None:
            if url in visited:
                raise RecmillError(f"the `Link: rel=next` headers of {source.display_name} loop")
            visited.add(url)
            check_size(source.display_name, len(visited), "files")
            response = session.save_body(url, body := directory / "body", on_progress)
            if not pages:
                remote_name, suffix = _parse_file_name(response)
            pages.append(body.rename(directory / f"page-{len(visited)}{suffix}"))
            _decode_body(pages[-1], response, source.display_name, unpacker)
            byte_count += pages[-1].stat().st_size
            check_size(source.display_name, byte_count, "bytes")
            url = find_next_url(response)
    if suffix in JSON_SUFFIXES:
        check_last_page(pages[-1])
    path = pages[0]
    if len(pages) > 1:
        suffix = join_pages(pages, suffix, path := directory / "joined")
        for page in pages:
            page.unlink()
    # A hash, so that files of different names stay distinct in `append` mode.
    target = directory / f"download-{digest(remote_name)[:8]}{suffix}"
    return Download(path.rename(target), remote_name)


def _parse_file_name(response: httpx.Response) -> tuple[str, str]:
    """Return the file's name on the server, and the known suffix that says how to read it."""
    headers = Message()
    for header in {"content-type", "content-disposition"} & response.headers.keys():
        headers[header] = response.headers[header]
    name = PurePosixPath(headers.get_filename() or response.url.path).name.lstrip(".") or "export"
    content_type = headers.get_content_type()
    type_suffix = _SUFFIXES_BY_TYPE.get(content_type) or mimetypes.guess_extension(content_type)
    if "." not in name:
        name += type_suffix or ".csv"
    if name.lower().endswith(".gz"):
        name = name[: -len(".gz")]
    candidates = (PurePosixPath(name).suffix.lower(), type_suffix)
    return name, next((suffix for suffix in candidates if suffix in _SUFFIXES), ".csv")


def _decode_body(
    path: Path, response: httpx.Response, display_name: str, unpacker: Unpacker
) -> None:
    """Decompress `path` in place. httpx would stop at a gzip's first member, or accept half one."""
    encodings = response.headers.get_list("content-encoding", split_commas=True)
    if unsupported := set(map(str.lower, encodings)) - {"gzip", "x-gzip", "identity", ""}:
        raise RecmillError(f"{display_name} sent the unsupported encoding {min(unsupported)!r}")
    is_gzip = "gzip" in "".join(encodings).lower() or response.url.path.lower().endswith(".gz")
    # Once for the Content-Encoding, and once for a file that is itself a gzip.
    for is_required in (is_gzip and response.status_code != 204, False):
        if is_required or _read_prefix(path).startswith(_GZIP_MAGIC):
            packed = path.rename(path.with_name(f"{path.name}.gz"))
            member = Member(PurePosixPath(path.name), packed, packed.stat().st_size)
            try:
                unpacker.copy_file(member, path)
            except RecmillError as error:
                cause = str(error).replace(str(packed), f"the download from {display_name}")
                raise RecmillError(cause) from None
            packed.unlink()
    is_html = response.headers.get("content-type", "").lower().startswith("text/html")
    if is_html and _read_prefix(path).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        raise RecmillError(
            f"the download from {display_name} is a web page, not a data file; does it ask for a "
            "login?"
        )


def _read_prefix(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1024)
