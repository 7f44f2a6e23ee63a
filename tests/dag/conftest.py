import fcntl
import os
import shutil

import pytest

from tests.dag.project import Project


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    """One clean `dvc repro`, shared by all workers, and then moved so that old paths are dead."""
    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared
    with (shared / "original.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (shared / "original").exists():
            Project.create(shared / "first place").repro()
            (shared / "first place").rename(shared / "original")
    return Project(shared / "original")


@pytest.fixture
def project(original, tmp_path):
    """A copy of the finished project."""
    return Project(shutil.copytree(original.folder, tmp_path / "my shop"))


@pytest.fixture
def fresh(tmp_path):
    return Project.create(tmp_path / "fresh shop")
