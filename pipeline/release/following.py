"""A process beside the service that keeps its champion directory equal to the registry's."""

import os
import subprocess
import sys
import time
from contextlib import suppress

from pipeline.errors import RecmillError
from pipeline.release import local_state, sync
from pipeline.serving_files import CHAMPION

_POLL_SECONDS, _RETRY_SECONDS = 2, 10


def catch_up(name: str) -> None:
    """For a host with no project. It only reads the registry."""
    from pipeline.release import alias, champion, rules, store

    with store.open_existing(name) as registry_store:
        state = alias.read_state(registry_store)
        if state.champion is None:
            raise RecmillError(f"MLflow has no champion of a model named {name!r}")
        try:
            if not champion.is_installed(registry_store, state.champion):
                champion.install(registry_store, state.champion)
                champion.write_receipt(registry_store, state.champion, state.moves)
        finally:
            # New rules also apply to the last champion.
            rules.download_snapshot(registry_store)


def has_copy(name: str) -> bool:
    return CHAMPION.exists() and local_state.read_receipt().get("name") == name


def start_follower(name: str = "") -> None:
    """Follow the model `name`, or else the project's, for as long as this process id lives."""
    subprocess.Popen([sys.executable, "-m", __name__, name, str(os.getpid())])


def _follow(name: str, service: int) -> None:
    # A pooled connection would go on reading a SQLite file that has been replaced.
    os.environ.setdefault("MLFLOW_SQLALCHEMYSTORE_POOLCLASS", "NullPool")
    while os.getppid() == service:
        try:
            if name:
                catch_up(name)
            else:
                sync.synchronize_project()
        except Exception as error:  # Whatever went wrong, the next try may work.
            sync.warn_not_synchronized(error)
            time.sleep(_RETRY_SECONDS)
        time.sleep(_POLL_SECONDS)


if __name__ == "__main__":
    # Ctrl+C reaches the whole process group.
    with suppress(KeyboardInterrupt):
        _follow(sys.argv[1], int(sys.argv[2]))
