"""What an interrupted `init` leaves."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from pipeline.onboarding.temporary import make_temporary_directory

# `init` stops at the point where it has copied the source.
PROGRAM = """
import pathlib, sys, time
from pipeline.onboarding import scaffold

def copy_source(*_):
    pathlib.Path("events.csv").write_text("user,item")
    print(flush=True)
    time.sleep(600)

scaffold._settings = copy_source
scaffold.create_project(pathlib.Path(sys.argv[1]), None, None, None)
"""


@pytest.fixture
def init_process(tmp_path):
    command = [sys.executable, "-c", PROGRAM, tmp_path / "new/project"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        try:
            process.stdout.readline()
            assert list(tmp_path.rglob("events.csv"))
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_init_leaves_nothing_when_it_exits_on_a_signal(init_process, tmp_path, number):
    os.killpg(init_process.pid, number)
    assert init_process.wait(60) != 0
    assert list(tmp_path.iterdir()) == []


def test_init_leaves_nothing_after_kill_9(init_process, tmp_path):
    os.killpg(init_process.pid, signal.SIGKILL)
    deadline = time.monotonic() + 60
    while any(tmp_path.iterdir()):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_temporary_directory_removes_an_abandoned_one(init_process, tmp_path):
    for process in psutil.Process(init_process.pid).children():
        process.kill()
    init_process.kill()
    init_process.wait()
    assert list(tmp_path.rglob("events.csv"))
    with make_temporary_directory(tmp_path / "new/project"):
        assert not list(tmp_path.rglob("events.csv"))


def test_temporary_directory_keeps_one_that_is_in_use(tmp_path):
    with make_temporary_directory(tmp_path) as first, make_temporary_directory(tmp_path):
        assert first.is_dir()
