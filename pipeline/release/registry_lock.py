"""A lock on a registered model, for projects on any host.

MLflow has no compare-and-set. A contender therefore writes a tag of its own, then reads all tags,
and holds the lock if it sees no other. Of two contenders, at least one sees the other.
"""

import random
import secrets
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mlflow.exceptions import MlflowException

from pipeline.errors import MachineError
from pipeline.files import digest
from pipeline.release.store import Store

# A holder makes a few requests, so a tag that stays this long was left by a killed process.
LEASE_SECONDS = 60

_PREFIX = "lock."
_MAX_BACKOFF_SECONDS = 0.5


@contextmanager
def lock_registry(store: Store) -> Iterator[Callable[[], None]]:
    """Yield a function that raises if the lease has expired. Hold `exclusive("mlflow")` first."""
    directory = Path.cwd()
    project_id = digest(socket.gethostname(), str(directory), directory.stat().st_dev)
    project_prefix = f"{_PREFIX}{project_id}."
    key = project_prefix + secrets.token_hex(4)

    def check_lease() -> None:
        if key not in _read_lock_keys(store):
            raise MachineError(f"the lock on {store.name!r} expired after {LEASE_SECONDS} s")

    try:
        _acquire_lock(store, key, project_prefix)
        yield check_lease
    finally:
        _delete_lock_tag(store, key)


def _acquire_lock(store: Store, key: str, project_prefix: str) -> None:
    # Ages are measured locally, as hosts' clocks differ.
    first_seen: dict[str, float] = {}
    deadline = time.monotonic() + 2 * LEASE_SECONDS
    while (now := time.monotonic()) < deadline:
        other_keys = _read_lock_keys(store) - {key}
        if not other_keys:
            store.client.set_registered_model_tag(store.name, key, socket.gethostname())
            if _read_lock_keys(store) == {key}:
                return
            _delete_lock_tag(store, key)
        for other_key in other_keys:
            age = now - first_seen.setdefault(other_key, now)
            # The caller holds the project's file lock, so its other tags are stale.
            if age > LEASE_SECONDS or other_key.startswith(project_prefix):
                _delete_lock_tag(store, other_key)
        time.sleep(random.uniform(0, _MAX_BACKOFF_SECONDS))
    raise MachineError(f"other projects kept {store.name!r} locked for {2 * LEASE_SECONDS} s")


def _read_lock_keys(store: Store) -> set[str]:
    tags = store.client.get_registered_model(store.name).tags
    return {key for key in tags if key.startswith(_PREFIX)}


def _delete_lock_tag(store: Store, key: str) -> None:
    """A tag that cannot be deleted expires."""
    with suppress(MlflowException):
        store.client.delete_registered_model_tag(store.name, key)
