"""Locks between processes. The kernel frees them when their holder dies, however it dies."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

from pipeline.errors import RecmillError
from pipeline.project import STATE

# Set for the stages that a run starts while it holds the project.
INSIDE_RUN = "RECMILL_INSIDE_RUN"

BUSY = "another run is at work in this project; try again when it has finished"


@contextmanager
def exclusive(name: str) -> Iterator[None]:
    with _lock_file(name) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def whole_run(on_wait: Callable[[], None]) -> Iterator[int]:
    """Hold the project. Children that inherit the descriptor hold it too if this process dies."""
    with _lock_file("run") as file:
        if not _try(file, fcntl.LOCK_EX):
            on_wait()
            fcntl.flock(file, fcntl.LOCK_EX)
        yield file.fileno()


@contextmanager
def one_stage(name: str) -> Iterator[None]:
    """Keep out of another run's way, and wait for a copy of this stage that lost its parent."""
    with _lock_file("run") as file:
        if INSIDE_RUN not in os.environ and not _try(file, fcntl.LOCK_SH):
            raise RecmillError(BUSY)
        with exclusive(f"stage-{name}"):
            yield


def _lock_file(name: str) -> IO[str]:
    (STATE / "locks").mkdir(parents=True, exist_ok=True)
    return (STATE / "locks" / name).open("a")


def _try(file: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
