"""DVC's cache and failures, with shell commands as stages."""

import os
import shutil
from pathlib import Path

import pytest

from pipeline.dvc_cache import remove_corrupt_objects
from pipeline.dvc_worker import _reproduce_stage

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:dvc")

DVC_YAML = """
stages:
  make:
    cmd: mkdir model && cp input model/weights && echo result > result
    deps: [input]
    outs: [model, result]
"""


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(".dvc").mkdir()
    Path(".dvc/config").write_text("[core]\nno_scm = true\n")
    Path("dvc.yaml").write_text(DVC_YAML)
    Path("input").write_text("weights\n")
    assert _reproduce_stage("make") == ("ran", "")


def find_object(prefix):
    [path] = [
        path
        for path in Path(".dvc/cache").glob("files/*/*/*")
        if path.read_text().startswith(prefix)
    ]
    return path


def overwrite_object(path, content, mtime_ns):
    path.chmod(0o644)
    path.write_bytes(content)
    path.chmod(0o444)
    os.utime(path, ns=(mtime_ns, mtime_ns))


def test_reproduce_skips_an_unchanged_stage():
    assert _reproduce_stage("make") == ("up to date", "")


def test_reproduce_restores_intact_outputs():
    shutil.rmtree("model")
    assert _reproduce_stage("make") == ("restored", "")


@pytest.mark.parametrize("prefix", ["weights", "result", "[{"])
@pytest.mark.parametrize("damage", ["corrupt", "truncated", "missing"])
def test_reproduce_recomputes_a_damaged_object(prefix, damage):
    path = find_object(prefix)
    expected = path.read_bytes()
    content = expected[:3] + b"\xff" + expected[4:] if damage == "corrupt" else expected[:3]
    overwrite_object(path, content, path.stat().st_mtime_ns)
    if damage == "missing":
        path.unlink()
    shutil.rmtree("model")
    Path("result").unlink()
    assert _reproduce_stage("make") == ("ran", "")
    assert Path("model/weights").read_text() + Path("result").read_text() == "weights\nresult\n"
    assert path.read_bytes() == expected


def test_remove_corrupt_objects_reads_only_objects_modified_since():
    weights, result = find_object("weights"), find_object("result")
    overwrite_object(weights, b"corrupt", 200)
    overwrite_object(result, b"corrupt", 100)
    assert remove_corrupt_objects(modified_after_ns=100) == 1
    assert (weights.exists(), result.exists()) == (False, True)
