"""Checking a port before a server is started on it."""

import socket

from pipeline.errors import RecmillError

LOOPBACK = "127.0.0.1"


def require_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.getaddrinfo(host, port)[0][0]).close()
    except OSError as error:
        raise RecmillError(f"cannot listen on {host}:{port}: {error.strerror}") from None
