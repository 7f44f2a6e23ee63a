"""Scheduled retraining behind a live service, with real servers on loopback."""

import json
import sqlite3
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import groupby
from threading import Event, Thread

import httpx
import pytest

from benchmarks.scratch import free_port
from pipeline.files import write_json
from pipeline.project import ACCEPTED
from tests.dag.project import Project, wait_until
from tests.logs import orders
from tests.services.servers import prefect_api

ORDERS = orders(days=36)


@pytest.fixture
def webhook():
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            calls.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{server.server_port}", calls
        server.shutdown()


@contextmanager
def constant_load(url):
    """Gives a growing list of each request's version, or of what went wrong with it."""
    outcomes, stop = [], Event()

    def ask():
        with httpx.Client(base_url=url, trust_env=False) as client:
            while not stop.wait(0.02):
                try:
                    answer = (
                        client.post("/recommend", json={"user": "c1"}).raise_for_status().json()
                    )
                    outcomes.append(answer["model"]["version"] if answer["items"] else answer)
                except httpx.HTTPError as error:
                    outcomes.append(error)

    (asker := Thread(target=ask)).start()
    try:
        yield outcomes
    finally:
        stop.set()
        asker.join()


class Scheduler:
    def __init__(self, process, port):
        self.process = process
        self.api = prefect_api(port)
        self.said = next(line for line in process.stdout if "Prefect: " in line)
        Thread(target=process.stdout.read, daemon=True).start()
        self.deployment = self.find("deployments")[0]["id"]

    def find(self, kind):
        return self.api.post(f"/{kind}/filter", json={}).raise_for_status().json()

    def runs(self, *states):
        return [run for run in self.find("flow_runs") if run["state_type"] in states]

    def add_run(self, hours_ago=0):
        when = (datetime.now(UTC) - timedelta(hours=hours_ago)).isoformat()
        state = {"type": "SCHEDULED", "state_details": {"scheduled_time": when}}
        path = f"/deployments/{self.deployment}/create_flow_run"
        return self.api.post(path, json={"state": state}).raise_for_status().json()["id"]

    def until_idle(self, n_ended):
        def ended():
            time.sleep(1)
            return len(self.runs("COMPLETED", "FAILED", "CRASHED")) >= n_ended

        wait_until(ended, self.process)

    def run_now(self):
        """What a slot of the timetable does, without the wait for it."""
        before, run = len(self.runs("COMPLETED", "FAILED")), self.add_run()
        self.until_idle(before + 1)
        return self.api.get(f"/flow_runs/{run}").json()["state"]


@contextmanager
def scheduling(project, cron):
    port = free_port()
    with project.started("recmill", "schedule", "--cron", cron, "--port", str(port)) as process:
        yield Scheduler(process, port)
        process.terminate()
        process.wait(timeout=60)


def test_new_data_ships_bad_data_does_not_and_a_rollback_holds(tmp_path, webhook):
    def export(days):
        ORDERS[ORDERS["Order Date"] < str(datetime(2024, 3, 1) + timedelta(days))].to_csv(
            source, index=False
        )

    source, (url, calls) = tmp_path / "orders.csv", webhook
    export(31)
    options = ["--set=variants.item-knn.trials=2", "--set=tune.every=30", "--set=keep.rollbacks=1"]
    project = Project.init(
        tmp_path / "shop", "--data", source, *options, env={"RECMILL_FAILURE_WEBHOOK": url}
    )
    project.run("recmill", "run")
    project.run("dvc", "remote", "add", "--default", "store", tmp_path / "remote")

    with project.serving("serve", "/readyz") as client, constant_load(client.base_url) as seen:

        def serves(version):
            wait_until(lambda: seen[-1] == version, scheduler.process)

        # The timetable fires once, soon.
        soon = datetime.now(UTC) + timedelta(seconds=30)
        with scheduling(project, f"{(soon.minute + 1) % 60} * * * *") as scheduler:
            export(32)
            scheduler.until_idle(1)
            assert [run["auto_scheduled"] for run in scheduler.runs("COMPLETED")] == [True]
            serves("2")
            artifacts = {each["key"]: each["data"] for each in scheduler.find("artifacts")}
            assert "item-knn" in artifacts["shop-leaderboard"]
            assert "version: 2" in artifacts["shop-gate"]
            assert len(list(project.folder.glob(".recmill/studies/*.jsonl"))) == 1
            assert "in sync" in project.run("dvc", "status", "--cloud")

            tasks = len(scheduler.find("task_runs"))
            assert scheduler.run_now()["type"] == "COMPLETED"
            assert (len(scheduler.find("task_runs")), project.versions()) == (tasks, 2)

            export(15)
            assert scheduler.run_now()["type"] == "FAILED"
            wait_until(lambda: calls, scheduler.process)
            assert "validate" in calls[0]["cause"]
            assert project.champion() == 2

            project.run("recmill", "rollback", "--reason", "odd lists")
            serves("1")
            export(33)
            assert scheduler.run_now()["type"] == "COMPLETED"
            assert project.json("reports/gate.json")["outcome"] == "held"
            assert (project.champion(), project.versions()) == (1, 3)

            # Three slots that pile up, as while the machine sleeps, make one run.
            project.run("recmill", "promote", "--resume")
            scheduler.api.post(f"/deployments/{scheduler.deployment}/pause_deployment")
            for hours in (3, 2, 1):
                scheduler.add_run(hours)
            scheduler.until_idle(5)
            serves("3")
            assert (len(scheduler.runs("CANCELLED")), len(scheduler.runs("COMPLETED"))) == (2, 4)

    assert [version for version, _ in groupby(seen)] == ["1", "2", "1", "3"]
    assert len(seen) > 500
    bentos = project.folder.glob(".recmill/bentoml/bentos/shop/v*")
    assert sorted(path.name[:2] for path in bentos) == ["v1", "v3"]
    record = json.loads(project.run("recmill", "versions", "--json"))
    told = [(move["action"], move["version"], move["who"] == "gate") for move in record["moves"]]
    assert told == [
        ("promote", "1", True),
        ("promote", "2", True),
        ("rollback", "1", False),
        ("resume", "1", False),
        ("promote", "3", True),
    ]
    assert record["moves"][2]["why"] == "odd lists"

    # Another timetable, by which slots have passed since the last run.
    time.sleep(max(0, record["moves"][-1]["when"] + 60 - time.time()))
    with scheduling(project, "* * * * *") as scheduler:
        assert "missed" in scheduler.said


def test_schedule_alerts_on_a_hang_a_locked_source_and_stale_data(tmp_path, webhook):
    url, calls = webhook
    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as database:
        ORDERS.to_sql("orders", database, index=False)
        options = ["--data", tmp_path / "shop.db", "--query", "SELECT * FROM orders"]
        project = Project.init(tmp_path / "shop", *options, env={"RECMILL_FAILURE_WEBHOOK": url})
        project.set("source.events.idle_timeout", 1)
        # One stage stands for the DAG. It hangs while the file `hang` exists.
        command = "if [ -e hang ]; then sleep 3600; fi"
        stages = {"code": {"cmd": command, "always_changed": True}}
        (project / "dvc.yaml").write_text(json.dumps({"stages": stages}))
        project.run("dvc", "commit", "--force", "data.dvc")
        accepted = {"grown_at": time.time() - 4 * 86400, "profile": {"newest": None}}
        write_json(project / ACCEPTED, accepted)

        with scheduling(project, "0 3 29 2 *") as scheduler:
            (project / "hang").touch()
            project.set("schedule", {"timeout_hours": 40 / 3600})
            assert scheduler.run_now()["name"] == "TimedOut"
            (project / "hang").unlink()
            project.set("schedule", {})

            database.execute("BEGIN EXCLUSIVE")
            assert scheduler.run_now()["type"] == "FAILED"
            database.execute("ROLLBACK")

            assert scheduler.run_now()["type"] == "COMPLETED"
    assert [call["state"] for call in calls] == ["TimedOut", "Failed", "Stale"]
    assert "source.events" in calls[1]["cause"]
