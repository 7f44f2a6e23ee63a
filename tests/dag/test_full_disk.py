"""Runs on a small tmpfs, in a mount namespace of their own."""

import shutil
import sqlite3
import subprocess

import pytest
import safetensors.numpy

from pipeline.disk import describe_full_disk

# Copies the project to a tmpfs, and runs each command with so many kilobytes free.
SCRIPT = """
mount -t tmpfs -o size=200m tmpfs ../disk && cp -a . ../disk && cd ../disk || exit
run_with() {
    rm -f filler
    fallocate -l $(( $(df -k --output=avail . | tail -n 1) - $1 ))K filler
    shift
    "$@" 2>&1 > /dev/null
    echo "status $?"
}
run_with 0 recmill run --no-release
run_with 8 python -m pipeline.stages train ease
run_with 24 recmill run --no-release --set training.seed=1
run_with 100 recmill run --no-release --set training.seed=1
rm filler
recmill run --no-release --set training.seed=0 > /dev/null
"""


@pytest.mark.slow
def test_run_on_a_full_disk_gives_one_line_and_recovers(project, tmp_path):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs a mount namespace")
    (tmp_path / "disk").mkdir()
    lines = project.run("unshare", "-rm", "sh", "-c", SCRIPT).splitlines()
    assert lines[1::2] == ["status 3"] * 4, lines
    assert all("free disk space" in line for line in lines[::2]), lines


def test_describe_full_disk_recognizes_a_sqlite_error():
    database = sqlite3.connect(":memory:")
    database.execute("PRAGMA max_page_count = 1")
    with pytest.raises(sqlite3.OperationalError) as raised:
        database.execute("CREATE TABLE events (id)")
    database.close()
    assert "free disk space" in describe_full_disk(raised.value)


def test_describe_full_disk_ignores_other_errors(tmp_path):
    with pytest.raises(safetensors.SafetensorError) as raised:
        safetensors.numpy.save_file({}, tmp_path / "missing/weights.safetensors")
    assert describe_full_disk(raised.value) is None
