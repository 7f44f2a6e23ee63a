import shutil
from pathlib import Path

import pytest


@pytest.fixture
def old_project(tmp_path, monkeypatch):
    """The working directory, with the files that `init` wrote in format 1."""
    for path in Path(__file__).with_name("format_1").glob("*.template"):
        shutil.copyfile(path, tmp_path / path.stem)
    monkeypatch.chdir(tmp_path)
    return tmp_path
