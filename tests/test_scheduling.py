"""The parts of a scheduled run that need no Prefect server."""

import subprocess
import sys
import time
from pathlib import Path

import pytest

from flows.remote import push_to_project_remote
from flows.retrain import is_data_stale
from flows.scheduling import timetable
from pipeline import RecmillError
from pipeline.data.events import DAY
from pipeline.files import write_json
from pipeline.params import ScheduleSettings
from pipeline.project import ACCEPTED


def run_dvc(*arguments):
    from dvc.cli import main

    assert main(["--quiet", *map(str, arguments)]) == 0


@pytest.fixture
def global_remote(tmp_path, monkeypatch):
    """A DVC repository with data as the working directory, and the global default remote's path."""
    monkeypatch.setenv("DVC_GLOBAL_CONFIG_DIR", str(tmp_path / "global"))
    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")
    (tmp_path / "project/.dvc").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    Path(".dvc/config").write_text("[core]\nno_scm = true\ncheck_update = false\n")
    Path("data").write_text("user,item\n")
    run_dvc("add", "data")
    run_dvc("remote", "add", "--global", "--default", "shared", tmp_path / "shared")
    return tmp_path / "shared"


def test_push_ignores_a_global_default_remote(global_remote):
    push_to_project_remote((messages := []).append)
    assert not global_remote.exists()
    assert messages == ["Nothing was pushed: the project has no default DVC remote."]


@pytest.mark.parametrize("level", ["--project", "--local"])
def test_push_uses_and_logs_the_project_remote(global_remote, tmp_path, level):
    run_dvc("remote", "add", level, "--default", "own", tmp_path / "own")
    push_to_project_remote((messages := []).append)
    assert [path.read_text() for path in tmp_path.glob("own/files/md5/*/*")] == ["user,item\n"]
    assert not global_remote.exists()
    assert messages[-1] == "DVC remote 'own': 1 file pushed"


@pytest.mark.parametrize("cron", ["0 0 3 * * *", "0 0 3 * * ?", "0\t0 3 * * * 2030"])
def test_timetable_refuses_seconds_and_suggests_five_fields(cron):
    with pytest.raises(RecmillError, match=r"use '0 3 \* \* \*'"):
        timetable(cron, "UTC")


@pytest.mark.parametrize("cron", ["@daily", " */15  3 * * mon-fri "])
def test_timetable_accepts_standard_expressions(cron):
    assert timetable(cron, "UTC").cron == " ".join(cron.split())


@pytest.mark.parametrize(
    ("source", "age_days", "settings", "expected"),
    [
        ("{events: {location: orders.csv}}", 3.1, {}, True),
        ("{}", 3.1, {}, True),
        ("{}", 2.9, {}, False),
        ("{}", 7, {"max_stale_days": 8}, False),
        ("{}", 99, {"max_stale_days": None}, False),
        ("sample", 99, {}, False),
    ],
)
def test_is_data_stale_after_max_stale_days(in_folder, source, age_days, settings, expected):
    Path("params.yaml").write_text(f"source: {source}\n")
    write_json(ACCEPTED, {"grown_at": time.time() - age_days * DAY})
    assert is_data_stale(ScheduleSettings.parse(settings).max_stale_days) is expected


@pytest.mark.parametrize(
    ("hang", "expected_output"),
    [
        # The descendants inherit standard output, which closes only when all have ended.
        ("subprocess.run(['sh', '-c', 'sleep 600 & sleep 600'])", b"timed out\n"),
        ("timeout._GRACE_SECONDS = 0; timeout.start_timeout(0.1, print); sum(range(10**15))", b""),
    ],
    ids=["in descendants", "holding the GIL"],
)
def test_start_timeout_ends_a_hang(hang, expected_output):
    program = f"""
import subprocess
from flows import timeout
timeout.start_timeout(2, lambda: print("timed out", flush=True))
{hang}
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert result.stdout == expected_output
    assert expected_output or result.stderr.startswith(b"Timeout")
