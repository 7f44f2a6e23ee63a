"""A Prefect server that lasts. Schedules never fire on the temporary one."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from pipeline.errors import RecmillError
from pipeline.ports import LOOPBACK, require_free
from pipeline.project import STATE

_LOG = STATE / "prefect-server.log"
_START_SECONDS, _STOP_SECONDS = 180, 20


@contextmanager
def running(port: int) -> Iterator[str]:
    """The one at `PREFECT_API_URL`, or else one of our own on loopback. Gives its address."""
    if given := get_current_settings().api.url:
        yield str(httpx.URL(given).copy_with(userinfo=b"")).removesuffix("/api")
        return
    require_free(LOOPBACK, port)
    address = f"http://{LOOPBACK}:{port}"
    os.environ["PREFECT_API_URL"] = f"{address}/api"
    # By default, any web page could read and start runs through the user's browser.
    os.environ.setdefault("PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS", address)
    os.environ.setdefault("PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS", "20")
    # Not `prefect server start`, which leaves its server behind when it is stopped.
    app = ["--factory", "prefect.server.api.server:create_app", "--no-access-log"]
    command = [sys.executable, "-m", "uvicorn", *app, "--host", LOOPBACK, "--port", str(port)]
    with _LOG.open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            _wait_for(f"{address}/api/health", server)
            with temporary_settings({PREFECT_API_URL: f"{address}/api"}):
                yield address
        finally:
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(_STOP_SECONDS)
            server.kill()


def _wait_for(url: str, server: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if httpx.get(url, trust_env=False).is_success:
                return
        time.sleep(0.2)
    raise RecmillError(f"Prefect's server did not start; see {_LOG}")
