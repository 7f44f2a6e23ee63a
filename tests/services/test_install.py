"""recmill as a wheel and from git. Building either needs the package index."""

import os
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from benchmarks.scratch import ROOT
from tests.dag.project import Project
from tests.logs import shop_log

UV = (sys.executable, "-m", "uv")
GRAPH_VARIANTS = "{fm-gcn: {model: fm-gcn, settings: {factors: 16, epochs: 3}}}"
CORE_REQUIREMENTS = [
    Requirement(text)
    for text in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
]


def run_command(*command, cwd, env=None):
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy_source(output_directory):
    """Copy the files that git does not ignore, with any uncommitted changes."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in run_command(*command, cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (output_directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, output_directory / name)
    return output_directory


def find_dependencies(requirements):
    """Return the installed distributions that `requirements` need, directly or not."""
    visited = set()
    pending = list(requirements)
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        for extra in {"", *requirement.extras}:
            if (name, extra) in visited:
                continue
            visited.add((name, extra))
            for child in map(Requirement, distribution(name).requires or ()):
                if child.marker is None or child.marker.evaluate({"extra": extra}):
                    pending.append(child)
    return [distribution(name) for name in {name for name, _ in visited}]


def link_core_dependencies(site_packages):
    """Symlink them from this environment, which saves downloading torch again.

    The extras stay out, so that an import which `dependencies` does not declare fails.
    """
    for dependency in find_dependencies(CORE_REQUIREMENTS):
        for name in {file.parts[0] for file in dependency.files} - {"..", "__pycache__"}:
            if not (site_packages / name).exists():
                (site_packages / name).symlink_to(dependency.locate_file(name))


def install_recmill(kind, directory):
    """Return the `recmill` command of a new environment in `directory`."""
    source = copy_source(directory / "source")
    environment = directory / "new environment"
    if kind == "wheel":
        run_command(*UV, "build", "--out-dir", directory, source, cwd=directory)
        (requirement,) = directory.glob("*.whl")
    else:
        identity = ["-c", "user.name=recmill", "-c", "user.email=recmill@localhost"]
        for command in (["init"], ["add", "."], [*identity, "commit", "--message=recmill"]):
            run_command("git", *command, cwd=source)
        requirement = f"git+{source.as_uri()}"
    run_command(*UV, "venv", "--python", sys.executable, environment, cwd=directory)
    options = ["--no-deps", "--compile-bytecode", "--python", environment]
    run_command(*UV, "pip", "install", *options, requirement, cwd=directory)
    shutil.rmtree(source)
    (site_packages,) = environment.glob("lib/*/site-packages")
    link_core_dependencies(site_packages)
    script = "import pipeline; print(pipeline.__file__)"
    module_path = run_command(environment / "bin/python", "-c", script, cwd=directory)
    assert Path(module_path).is_relative_to(site_packages)
    return environment / "bin/recmill"


@pytest.mark.parametrize(("kind", "with_git"), [("wheel", False), ("git URL", True)])
def test_install_trains_and_serves_a_graph_model(tmp_path, monkeypatch, kind, with_git):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    recmill = install_recmill(kind, tmp_path)
    (work := tmp_path / "my work").mkdir()
    shop_log().to_csv(work / "log.csv", index=False)
    if with_git:
        run_command("git", "init", "--quiet", cwd=work)
    env = {"PATH": os.defpath if with_git else str(tmp_path / "no programs")}
    options = ["--data=log.csv", f"--set=variants={GRAPH_VARIANTS}", "--set=blend={}"]
    project = Project.init(work / "the shop", *options, env=env, command=recmill)
    assert "the champion is version 1" in project.run(recmill, "run")
    assert (project / "dvc.yaml").read_bytes() == (ROOT / "dvc.yaml").read_bytes()
    assert (project / ".dvc/config.local").exists() != with_git

    with project.serving([recmill, "serve"], "/readyz") as client:
        response = client.post("/recommend", json={"user": "u0", "k": 3}).json()
        assert client.get("/").is_success
    assert response["source"] == "fm-gcn"
    # u0's events are all among the first 20 items.
    assert [int(item["id"][1:]) < 20 for item in response["items"]] == [True] * 3


def resolve_core_requirements(directory, *options):
    """Return the packages of a lock file for Python 3.15. It reads only their metadata."""
    command = [*UV, "pip", "compile", "pyproject.toml", "--python-version=3.15", *options]
    run_command(*command, "--output-file", directory / "pylock.toml", cwd=ROOT)
    packages = tomllib.loads((directory / "pylock.toml").read_text())["packages"]
    return {package["name"]: package for package in packages}


@pytest.mark.parametrize("options", [[], ["--constraint=requirements.txt"]], ids=["newest", "pins"])
def test_core_requirements_need_no_compiler(tmp_path, options):
    packages = resolve_core_requirements(tmp_path, *options)
    assert packages.keys() >= {canonicalize_name(item.name) for item in CORE_REQUIREMENTS}
    for name, package in packages.items():
        if not package.get("wheels"):
            command = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-cache-dir"]
            environment = os.environ | {"CC": "false", "CXX": "false"}
            run_command(*command, f"{name}=={package['version']}", cwd=tmp_path, env=environment)
    wheel_names = [path.name for path in tmp_path.glob("*.whl")]
    assert [name for name in wheel_names if not name.endswith("-none-any.whl")] == []


def test_core_requirements_exclude_torch_2_16(tmp_path):
    """torch-geometric imports `torch.jit.script`, which torch 2.16 removed."""
    (torch,) = (requirement for requirement in CORE_REQUIREMENTS if requirement.name == "torch")
    assert "2.16.0" not in torch.specifier
    assert Version(resolve_core_requirements(tmp_path)["torch"]["version"]) < Version("2.16")
