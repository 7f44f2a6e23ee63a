"""Loopback HTTP servers with scripted responses, and shortcuts for refreshing a source."""

from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from uuid import uuid4

from pipeline.data.log import read_log
from pipeline.data.settings import DataSettings
from pipeline.data.sources.refresh import refresh
from pipeline.data.sources.settings import Source
from pipeline.files import write_json
from pipeline.project import ACCEPTED

COLUMNS = {"user": "user", "item": "item", "time": "time"}


class ScriptedHandler(BaseHTTPRequestHandler):
    """Sends no Content-Length unless the script does. A body is bytes, or an iterable of them."""

    def do_GET(self):
        self.server.requests.append((self.path, self.headers.get("Authorization")))
        status, headers, body = self.server.responses.get(self.path, (404, {}, b""))
        self.send_response(status, self.path)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.writelines([body] if isinstance(body, bytes) else body)

    def log_message(self, *arguments):
        pass


@contextmanager
def run_server():
    """Yield a server with `url`, `responses` by request target, and the `requests` it received."""
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedHandler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.responses, server.requests = {}, []
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def make_csv(items, time=1):
    return "".join(["user,item,time\n", *(f"u,{item},{time}\n" for item in items)]).encode()


def accept_data():
    """Stand in for a successful validate stage."""
    write_json(ACCEPTED, {"run": uuid4().hex})


def refresh_events(location, **settings):
    return refresh({"events": Source(location=str(location), **settings)})


def read_items():
    data = DataSettings(events="data/source/events", columns=COLUMNS, ties="basket")
    return "".join(sorted(read_log(data).rows["item"]))


def read_stored_files():
    return {str(path): path.read_bytes() for path in Path("data").rglob("*") if path.is_file()}
