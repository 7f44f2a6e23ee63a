"""Real servers on loopback, each for as long as a `with` block lasts."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx

from benchmarks.scratch import environment


@contextmanager
def listening(folder, port, *command, env=None):
    """Its output goes to `server.log` in `folder`. On leaving, it and its children are killed."""
    folder.mkdir(exist_ok=True)
    with (
        (folder / "server.log").open("a") as log,
        subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=environment() | (env or {}),
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as server,
    ):
        try:
            deadline = time.monotonic() + 200
            while not _answers(port):
                assert server.poll() is None, (folder / "server.log").read_text()
                assert time.monotonic() < deadline
                time.sleep(0.2)
            yield server
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


class _Patient(httpx.HTTPTransport):
    """Prefect answers 503 while its SQLite file is busy, and its own client then asks again."""

    def handle_request(self, request):
        for _ in range(10):
            if (response := super().handle_request(request)).status_code != 503:
                return response
            response.close()
            time.sleep(1)
        return super().handle_request(request)


def prefect_api(port):
    return httpx.Client(base_url=f"http://127.0.0.1:{port}/api", transport=_Patient(), timeout=60)


def _answers(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
