import shutil

import pytest

from pipeline.release import store
from tests.dag.project import Project
from tests.release.registry import create_project


@pytest.fixture(scope="session")
def template_project(tmp_path_factory):
    return create_project(tmp_path_factory.mktemp("template") / "a%41 ?#")


@pytest.fixture
def project(template_project, tmp_path, monkeypatch):
    """A copy with version 3 as its champion, in a directory whose name is not URL-safe."""
    directory = shutil.copytree(template_project.folder, tmp_path / "My%20Shop ?#")
    monkeypatch.chdir(directory)
    return Project(directory)


@pytest.fixture
def registry_store(project):
    """Without the project's file lock, which commands in the test must be able to take."""
    with store.opened("shop") as opened:
        pass
    return opened
