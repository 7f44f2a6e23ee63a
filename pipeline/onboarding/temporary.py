"""A temporary directory that is removed however its process ends."""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pipeline.files import PARTIAL

_PREFIX = f"{PARTIAL}recmill-"
# Standard input closes when the process ends, even by SIGKILL. `rmdir` keeps non-empty parents.
_CLEANUP_SCRIPT = 'read -r _; rm -rf -- "$1"; shift; rmdir -- "$@"'


@contextmanager
def make_temporary_directory(parent: Path) -> Iterator[Path]:
    """Create it in the absolute path `parent`. Parents that this creates are removed if empty."""
    new_parents = [path for path in (parent, *parent.parents) if not path.exists()]
    parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_directories(parent)
    directory = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    with ExitStack() as stack:
        stack.enter_context(_lock_directory(directory))
        for number in (signal.SIGTERM, signal.SIGHUP):
            # Exit through this block, so that nothing is left by the time the process has ended.
            with suppress(ValueError):  # Not in the main thread.
                if signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, lambda number, _: sys.exit(128 + number))
                    stack.callback(signal.signal, number, signal.SIG_DFL)
        cleanup = subprocess.Popen(
            ["sh", "-c", _CLEANUP_SCRIPT, "sh", directory, *new_parents],
            env={"PATH": os.defpath},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        stack.callback(cleanup.communicate, b"\n")
        yield directory


def _remove_abandoned_directories(parent: Path) -> None:
    """These remain after a power failure, or if the cleanup process was killed too."""
    for directory in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError), _lock_directory(directory):
            shutil.rmtree(directory)


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
