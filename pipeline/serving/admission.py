"""Limits on the size of request bodies and on the work in progress.

A request waits as raw bytes, which take a fraction of the memory of its parsed form.
"""

import asyncio
import re
from threading import Event

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pipeline.serving.queueing import MAX_WAIT_SECONDS, DisconnectError, OverloadError, WorkQueue

LARGEST_BODY = 4 << 20
MAX_BUFFERED_BYTES = 32 << 20

# In the scope of a queued request: an `Event` that is set on a timeout or a disconnect.
ABANDONED = "recmill.abandoned"
# nginx's status for a request that the client closed. Only the metrics see it.
CLIENT_CLOSED = 499

# These bypass the queues and run in the event loop, given a small body and a `k` of up to 100.
_INLINE_PATHS = frozenset({"/recommend", "/history"})
_MAX_INLINE_BYTES = 4096
_LARGE_K = re.compile(rb'"k"\s*:\s*(?!100\b)\d{3}')
# A body with more bytes, or more JSON objects (requests or pairs), goes to the bulk queue.
_MAX_SINGLE_BYTES = 128 << 10
_MAX_SINGLE_OBJECTS = 20


class _BodyTooLargeError(Exception):
    pass


class Admission:
    """Bulk requests have their own queue, so that they never cause a single one to be rejected."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._single_queue = WorkQueue(concurrency=2, grace_seconds=MAX_WAIT_SECONDS)
        # Scoring mostly holds the GIL, so a second bulk request would only delay the first.
        self._bulk_queue = WorkQueue(concurrency=1, grace_seconds=0.5)
        self._buffered_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            return await self._app(scope, receive, send)
        buffer = bytearray()
        try:
            await self._read_body(buffer, receive)
            return await self._dispatch(buffer, scope, receive, send)
        except _BodyTooLargeError:
            message = f"body: it is over the limit of {LARGEST_BODY:,} bytes"
            response = JSONResponse({"error": message}, 413)
        except OverloadError:
            message = f"the service is overloaded; retry after {MAX_WAIT_SECONDS} seconds"
            response = JSONResponse({"error": message}, 503, {"Retry-After": str(MAX_WAIT_SECONDS)})
        except DisconnectError:
            response = JSONResponse({"error": "the client disconnected"}, CLIENT_CLOSED)
        finally:
            self._buffered_bytes -= len(buffer)
        return await response(scope, receive, send)

    async def _read_body(self, buffer: bytearray, receive: Receive) -> None:
        has_more = True
        while has_more:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise DisconnectError
            buffer += (chunk := message.get("body", b""))
            self._buffered_bytes += len(chunk)
            if len(buffer) > LARGEST_BODY:
                raise _BodyTooLargeError
            if len(buffer) > _MAX_SINGLE_BYTES and self._buffered_bytes > MAX_BUFFERED_BYTES:
                raise OverloadError
            has_more = message.get("more_body", False)

    async def _dispatch(self, body: bytearray, scope: Scope, receive: Receive, send: Send) -> None:
        is_body_read = False

        async def replay_body() -> Message:
            nonlocal is_body_read
            if is_body_read:
                return await receive()
            is_body_read = True
            return {"type": "http.request", "body": bytes(body)}

        is_small = len(body) <= _MAX_INLINE_BYTES and not _LARGE_K.search(body)
        if is_small and scope["path"] in _INLINE_PATHS:
            return await self._app(scope, replay_body, send)

        is_bulk = len(body) > _MAX_SINGLE_BYTES or body.count(b"{") > _MAX_SINGLE_OBJECTS
        queue = self._bulk_queue if is_bulk else self._single_queue
        abandoned = scope[ABANDONED] = Event()
        # After the body, the only message is the disconnect.
        disconnect = asyncio.ensure_future(receive())
        disconnect.add_done_callback(lambda _: abandoned.set())
        try:
            async with queue.hold_slot(disconnect):
                return await self._app(scope, replay_body, send)
        finally:
            # A timeout cancels this coroutine but not its worker thread, which `abandoned` stops.
            disconnect.cancel()
