"""HTTP requests for one source: credentials, redirects, timeouts and complete bodies."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import httpx

from pipeline.data.limits import check_size
from pipeline.data.sources.credentials import ResolvedSource, is_loopback
from pipeline.errors import RecmillError

ProgressCallback = Callable[[int, int | None], None]

_MAX_REDIRECTS = 20
_SECRET_PARAMETER = re.compile(
    r"(?i)(?!page|next|continuation).*(token|secret|password|signature|(api|access)[_-]?key)|sig"
)
# httpx's `Response.links` misses `rel="next last"` and any URL that contains a semicolon.
_LINK = re.compile(r'<([^>]*)>((?:[^<"]|"[^"]*")*)')
_RELATION = re.compile(r"""(?i);\s*rel\s*=\s*(?:"([^"]*)"|'?([^\s;,']+))""")


class Session:
    def __init__(self, source: ResolvedSource, client: httpx.Client) -> None:
        self._source = source
        self._client = client
        self._deadline = time.monotonic() + source.timeout
        self._byte_count = 0
        url = httpx.URL(source.location)
        password = url.password or source.password or ""
        self._auth = httpx.BasicAuth(url.username, password) if url.userinfo else None
        self.url = url.copy_with(userinfo=b"")

    def save_body(
        self, url: httpx.URL, target: Path, on_progress: ProgressCallback
    ) -> httpx.Response:
        """Write the body at `url` to `target`, without decoding its Content-Encoding."""
        name = self._source.display_name
        with closing(self._send_request(url)) as response, target.open("wb") as file:
            _check_status(response, name)
            total = int(response.headers.get("content-length", 0)) or None
            check_size(name, total or 0, "bytes")
            for block in response.iter_raw():
                self._byte_count += file.write(block)
                check_size(name, self._byte_count, "bytes")
                self._check_deadline()
                on_progress(file.tell(), total)
            _check_range(response, file.tell(), name)
        return response

    def _send_request(self, url: httpx.URL) -> httpx.Response:
        for _ in range(_MAX_REDIRECTS + 1):
            self._check_deadline()
            is_same_origin = _get_origin(url) == _get_origin(self.url)
            auth = self._auth if is_same_origin else None
            _check_encryption(url, has_auth=auth is not None)
            request = self._client.build_request("GET", url)
            response = self._client.send(request, auth=auth, stream=True)
            if response.next_request is None:
                return response
            response.close()
            url = response.next_request.url
        raise RecmillError(f"{self._source.display_name} redirected over {_MAX_REDIRECTS} times")

    def _check_deadline(self) -> None:
        if time.monotonic() > self._deadline:
            raise RecmillError(
                f"the download from {self._source.display_name} timed out after "
                f"{self._source.timeout:g} s (the source's `timeout`)"
            )


@contextmanager
def open_session(source: ResolvedSource) -> Iterator[Session]:
    """Yield a session. httpx's errors become `RecmillError`s that do not contain the URL."""

    def drop_record(record: logging.LogRecord) -> bool:
        return False

    # httpx logs each request's URL, and httpcore each response's headers.
    loggers = [logging.getLogger(name) for name in ("httpx", "httpcore.http11")]
    for logger in loggers:
        logger.addFilter(drop_record)
    try:
        url = httpx.URL(source.location)
        # A proxy would receive a loopback source's credentials in clear text.
        mounts = {f"http://{url.netloc.decode()}": None} if is_loopback(url.host) else {}
        with httpx.Client(
            headers={"Accept-Encoding": "gzip"},
            timeout=source.effective_idle_timeout,
            mounts=mounts,
        ) as client:
            yield Session(source, client)
    except httpx.TimeoutException:
        raise RecmillError(
            f"the download from {source.display_name} timed out: no data for "
            f"{source.effective_idle_timeout:g} s (the source's `idle_timeout`)"
        ) from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        cause = source.redact(str(error))
        raise RecmillError(f"cannot download from {source.display_name}: {cause}") from None
    finally:
        for logger in loggers:
            logger.removeFilter(drop_record)


def find_next_url(response: httpx.Response) -> httpx.URL | None:
    """Return the target of the response's `Link: rel=next` header."""
    for target, parameters in _LINK.findall(response.headers.get("link", "")):
        relations = " ".join(map("".join, _RELATION.findall(parameters)))
        if "next" in relations.lower().split():
            return response.url.join(target.strip())
    return None


def _get_origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _check_encryption(url: httpx.URL, has_auth: bool) -> None:
    has_secret = has_auth or url.userinfo or any(map(_SECRET_PARAMETER.fullmatch, url.params))
    if has_secret and url.scheme == "http" and not is_loopback(url.host):
        raise RecmillError(
            f"credentials are not sent in clear text to http://{url.netloc.decode()}; use https, "
            "or a tunnel that listens on localhost"
        )


def _check_status(response: httpx.Response, name: str) -> None:
    code = response.status_code
    if code not in (200, 203, 204, 206):
        # The server's own reason phrase could quote the URL.
        raise RecmillError(f"{name} answered {code} {httpx.codes.get_reason_phrase(code)}")


def _check_range(response: httpx.Response, body_size: int, name: str) -> None:
    code = response.status_code
    match = re.fullmatch(r"(\w+ )?(\d+)-(\d+)/(\d+)", response.headers.get("content-range", ""))
    if match is None:
        is_complete = code != 206
    elif match[1] == "bytes ":
        is_complete = int(match[2]) == 0 and body_size == int(match[4])
    else:  # A range of rows, which the next page may continue.
        is_complete = int(match[3]) + 1 >= int(match[4]) or find_next_url(response) is not None
    if not is_complete:
        content_range = f", Content-Range {match[0]}" if match else ""
        raise RecmillError(f"{name} sent partial content (status {code}{content_range})")
