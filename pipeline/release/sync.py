"""Updating a project's champion when the registry's alias has moved without it.

MLflow takes seconds to import, so `probe` first checks whether anything has changed.
"""

import os
import subprocess
import sys
from pathlib import Path

from pipeline import project
from pipeline.errors import EXIT_STATUS, RecmillError
from pipeline.files import digest
from pipeline.release import local_state, probe

# What `project.registry_id` returns for the project's own database.
OWN_REGISTRY_ID = digest(True)


def synchronize_project() -> None:
    """Call it after `project.enter`. It skips a registry that the champion is not from."""
    if _needs_registry(Path()) and (receipt := local_state.read_receipt()):
        if receipt["store"] != project.registry_id():
            return
        from pipeline.release import champion, store

        with store.open_existing(receipt["name"]) as registry_store:
            champion.synchronize(registry_store)


def synchronize_or_warn(root: Path) -> None:
    """For any process: its working directory, environment and imports stay as they are."""
    try:
        if not _needs_registry(root):
            return
        environment = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "10"}
        environment |= os.environ
        if local_state.read_receipt(root).get("store") == OWN_REGISTRY_ID:
            environment.pop("MLFLOW_TRACKING_URI", None)
        result = subprocess.run(
            [sys.executable, "-m", __name__],
            cwd=root,
            env=environment,
            capture_output=True,
            text=True,
        )
        if result.returncode:
            raise RecmillError(result.stderr.strip().rpartition("\n")[2])
    except (RecmillError, OSError) as error:
        warn_not_synchronized(error)


def warn_not_synchronized(error: Exception) -> None:
    print(f"The registry is not followed, and the last champion serves: {error}", file=sys.stderr)


def _needs_registry(root: Path) -> bool:
    receipt, uri = local_state.read_receipt(root), os.environ.get("MLFLOW_TRACKING_URI")
    has_database = (root / project.MLFLOW_DATABASE).exists()
    uses_own_registry = not uri and receipt.get("store", OWN_REGISTRY_ID) == OWN_REGISTRY_ID
    if uses_own_registry and not has_database and local_state.read_hold(root):
        raise local_state.make_lost_hold_error(root)
    model: probe.RegisteredModel | None
    if receipt.get("store") == OWN_REGISTRY_ID and has_database:
        model = probe.read_from_database(root, receipt["name"])
    elif uri and receipt.get("store") == digest(uri):
        model = probe.read_from_server(os.environ.get("MLFLOW_REGISTRY_URI", uri), receipt["name"])
    else:
        return False
    if model is None:
        return True
    move_count = len(model.list_tags(local_state.MOVE_PREFIX))
    return (
        bool(model.list_tags(local_state.PENDING_PREFIX))
        # An earlier release's receipt has no count.
        or receipt.get("move_count", move_count) != move_count
        or not model.champion == receipt["version"] == local_state.read_installed_version(root)
    )


if __name__ == "__main__":
    try:
        project.enter()
        synchronize_project()
    except (RecmillError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(EXIT_STATUS)
