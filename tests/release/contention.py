"""Concurrent moves from several projects on one registry."""

import sys
from contextlib import ExitStack

from mlflow import MlflowClient

from pipeline.release import alias
from pipeline.release.store import Store
from tests.dag.project import Project

MOVE_COUNT = 20

SCRIPT = f"""
import pathlib, sys, time
from pipeline.release import alias, store
from pipeline.release.history import Move

version = sys.argv[1]
with store.opened("shop") as registry_store:
    pathlib.Path("ready").touch()
    while len(list(pathlib.Path("..").glob("*/ready"))) < 2:
        time.sleep(0.01)
    for index in range({MOVE_COUNT}):
        move = Move(action="promote", version=version, why=f"{{version}} {{index}}", holds=True)
        alias.commit_move(registry_store, move)
"""


def check_concurrent_moves(uri, directory, versions):
    """Two projects each promote one of `versions`, MOVE_COUNT times."""
    registry_store = Store(MlflowClient(uri, uri), "shop", "")
    earlier_count = len(alias.read_state(registry_store).moves)
    with ExitStack() as stack:
        processes = []
        for version in versions:
            project = Project(directory / f"project-{version}")
            project.folder.mkdir()
            project.env["MLFLOW_TRACKING_URI"] = uri
            command = sys.executable, "-c", SCRIPT, version
            processes.append(stack.enter_context(project.started(*command)))
        for process in processes:
            output = process.communicate(timeout=300)[0]
            assert process.returncode == 0, output

    state = alias.read_state(registry_store)
    expected = [f"{version} {index}" for version in versions for index in range(MOVE_COUNT)]
    assert sorted(move.why for move in state.moves[earlier_count:]) == sorted(expected)
    assert state.is_consistent
    # Equal indices would mean that two projects held the lock at once.
    keys = [key for key in registry_store.registered_model().tags if key.startswith("move.")]
    assert sorted(int(key.split(".")[1]) for key in keys) == list(range(len(keys)))
