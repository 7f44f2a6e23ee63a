"""What `bentoml containerize` would install. Docker is not needed."""

import shutil
import sys

import pytest

from benchmarks.scratch import ROOT
from tests.dag.project import Project
from tests.shop import shop

PACKAGE_SCRIPT = """
from pipeline import project
project.enter()
from pipeline.release import bento, rules
print(bento.build_champion("shop", "1", rules.take_snapshot(project.CHAMPION)))
"""


@pytest.fixture(scope="module")
def bento_directory(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("shop"))
    shutil.copy(ROOT / "bentofile.yaml", project.folder)
    (project / "blocked.txt").touch()
    shop().save(project / "artifacts/champion")
    (project / "params.yaml").write_text("name: shop\n")
    tag = project.run(sys.executable, "-c", PACKAGE_SCRIPT).split()[-1]
    return project / ".recmill/bentoml/bentos" / tag.replace(":", "/")


def test_dockerfile_installs_libgomp_on_the_python_image(bento_directory):
    lines = (bento_directory / "env/docker/Dockerfile").read_text().splitlines()
    assert any(line.startswith("FROM python:3.15-slim ") for line in lines)
    assert any(line.startswith("RUN apt-get install") and "libgomp1" in line for line in lines)


def test_requirements_resolve_to_wheels_only(bento_directory, tmp_path):
    (tmp_path / "optional.txt").write_text("lightgbm\nfaiss-cpu\n")
    command = [sys.executable, "-m", "uv", "pip", "compile", "--no-header", "--no-annotate"]
    command += [bento_directory / "env/python/requirements.txt", "optional.txt"]
    command += ["--python-version=3.15", "--python-platform=x86_64-manylinux_2_36"]
    project = Project(tmp_path)
    project.run(*command, "--output-file=pins.txt")
    # Unpinned, the resolver could fall back on an older release that has a wheel.
    assert "lightgbm==" in project.run(*command, "--constraints=pins.txt", "--only-binary=:all:")
