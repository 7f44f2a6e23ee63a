import os
import signal
import socket
import subprocess
import sys

import pytest

import pipeline
from pipeline.files import digest, write_json
from pipeline.project import MLFLOW_DATABASE, REGISTERED
from pipeline.release import probe

START_FOLLOWER = """
import signal, sys
from pipeline.release.following import start_follower
signal.signal(signal.SIGINT, lambda *arguments: None)
start_follower()
sys.stdin.read()
"""


@pytest.mark.parametrize("is_listening", [False, True], ids=["refused", "no response"])
def test_champion_loads_without_mlflow_when_the_server_is_down(
    project, monkeypatch, capsys, is_listening
):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if is_listening:
            server.listen()
        uri = f"http://user:hunter2@127.0.0.1:{server.getsockname()[1]}"
        write_json(REGISTERED, project.json(REGISTERED) | {"store": digest(uri)})
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        monkeypatch.setattr(probe, "TIMEOUT_SECONDS", 0.1)
        monkeypatch.delattr(subprocess, "run")
        assert pipeline.champion().label["version"] == "3"
    warning = capsys.readouterr().err
    assert "did not respond" in warning
    assert "hunter2" not in warning


def test_follower_exits_without_a_traceback_on_interrupt(project):
    # The follower's warning about this file shows that it has started.
    MLFLOW_DATABASE.write_bytes(b"")
    with subprocess.Popen(
        [sys.executable, "-c", START_FOLLOWER],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as service:
        assert "mlflow.db is damaged" in service.stderr.readline()
        os.killpg(service.pid, signal.SIGINT)
        assert service.communicate(timeout=60)[1] == ""
