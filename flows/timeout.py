"""Ending a process that hangs.

Prefect's own timeout raises an exception in the main thread. That neither interrupts a call into
a C library nor stops the stages' processes, which hold the run lock.
"""

import atexit
import faulthandler
import os
import threading
from collections.abc import Callable
from contextlib import suppress

import psutil

_GRACE_SECONDS = 120


def start_timeout(seconds: float, on_timeout: Callable[[], None]) -> None:
    """If this process still runs after `seconds`, call `on_timeout`, then kill its process tree."""

    def kill_process_tree() -> None:
        # Killing a child can unblock the main thread, which must not exit before this ends.
        atexit.register(threading.Event().wait)
        try:
            on_timeout()
        finally:
            for process in _suspend_descendants():
                with suppress(psutil.Error):
                    process.kill()
            # With another status, Prefect's runner would report the run again, as crashed.
            os._exit(0)

    timer = threading.Timer(seconds, kill_process_tree)
    timer.daemon = True
    timer.start()
    # This needs no GIL, and also ends a hang in `on_timeout`. The runner then reports a crash.
    faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True, file=2)


def _suspend_descendants() -> set[psutil.Process]:
    """Killed one by one, a process could start another, which would then be an orphan."""
    suspended: set[psutil.Process] = set()
    while running := set(psutil.Process().children(recursive=True)) - suspended:
        for process in running:
            with suppress(psutil.Error):
                process.suspend()
        suspended |= running
    return suspended
