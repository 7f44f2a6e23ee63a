"""A bounded first-in, first-out queue that rejects what it cannot start in time."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

# Half of the service's timeout, which leaves the other half for the work.
MAX_WAIT_SECONDS = 5
MAX_QUEUE_LENGTH = 512

_CHECK_SECONDS = 0.25


class OverloadError(Exception):
    """The request was not started, and may be sent again."""


class DisconnectError(Exception):
    """Nobody waits for the response any longer."""


class WorkQueue:
    """Runs `concurrency` requests at once.

    After `grace_seconds`, a request is rejected as soon as the queue's observed rate predicts a
    wait of over `MAX_WAIT_SECONDS`. So one queue holds many cheap requests, or few costly ones.
    """

    def __init__(self, concurrency: int, grace_seconds: float) -> None:
        self._concurrency = concurrency
        self._grace_seconds = grace_seconds
        # The first `concurrency` are running. Each future is resolved when its request may start.
        self._entries: list[asyncio.Future[None]] = []
        self._finished_count = 0

    @asynccontextmanager
    async def hold_slot(self, disconnect: asyncio.Future[Any]) -> AsyncIterator[None]:
        if len(self._entries) >= MAX_QUEUE_LENGTH:
            raise OverloadError
        entry = asyncio.get_running_loop().create_future()
        self._entries.append(entry)
        try:
            self._start_entries()
            await self._wait_for_start(entry, disconnect)
            yield
            self._finished_count += 1
        finally:
            self._entries.remove(entry)
            self._start_entries()

    def _start_entries(self) -> None:
        for entry in self._entries[: self._concurrency]:
            if not entry.done():
                entry.set_result(None)

    async def _wait_for_start(
        self, entry: asyncio.Future[None], disconnect: asyncio.Future[Any]
    ) -> None:
        start_time = time.monotonic()
        initial_finished_count = self._finished_count
        while not entry.done():
            elapsed = time.monotonic() - start_time
            seconds_per_request = elapsed / (self._finished_count - initial_finished_count + 1)
            waiting_ahead_count = self._entries.index(entry) - self._concurrency
            predicted_wait = elapsed + waiting_ahead_count * seconds_per_request
            if elapsed >= self._grace_seconds and predicted_wait > MAX_WAIT_SECONDS:
                raise OverloadError
            await asyncio.wait(
                [entry, disconnect], timeout=_CHECK_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
            if disconnect.done():
                raise DisconnectError
