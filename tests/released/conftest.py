import json

import pytest

from tests.dag.project import Project
from tests.released.archives import extract_archive, get_release_name, list_archives

pytest.register_assert_rewrite("tests.released.calls")


@pytest.fixture(params=list_archives("project"), ids=get_release_name)
def released_project(request, tmp_path):
    """A release's project: version 2 was rolled back, and version 1 is the champion, on hold."""
    return Project(extract_archive(request.param, tmp_path) / "shop")


@pytest.fixture
def expected(released_project):
    """What the release recorded for `released_project`."""
    return json.loads((released_project / "../expected.json").read_text())
