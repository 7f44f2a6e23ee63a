"""What a team shares: a study, a registry, a DVC remote and a work pool."""

import json
import os
import shutil
import signal
import time
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from secrets import token_hex
from urllib.parse import quote

import optuna
import pytest
from mlflow import MlflowClient

from benchmarks.scratch import free_port
from tests.dag.project import Project, wait_until
from tests.dag.results import count_fits
from tests.logs import START
from tests.release.contention import check_concurrent_moves
from tests.services.servers import listening, prefect_api


def copy_of(project, folder):
    return Project(shutil.copytree(project.folder, folder))


def tracking_server(directory, port):
    command = "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    return listening(directory, port, *command, env=quiet)


def test_workers_share_a_study_and_a_killed_workers_trial_is_run_again(project, postgres, tmp_path):
    url = postgres[0].replace("@", f":{quote(postgres[1], safe='')}@")
    project.set("variants.fm.trials", 6)
    project.set("variants.fm.settings.epochs", 3)
    project.set("variants.fm.settings.batches_per_epoch", 300)
    workers = [project, *(copy_of(project, tmp_path / name) for name in ("second", "doomed"))]
    for worker in workers:
        worker.env["RECMILL_STUDY_STORAGE"] = url
    storage = optuna.storages.RDBStorage(url.replace("postgresql", "postgresql+psycopg", 1))

    def trials():
        return [t for s in storage.get_all_studies() for t in storage.get_all_trials(s._study_id)]

    with workers.pop().started("recmill", "tune", "fm") as doomed:
        wait_until(lambda: len(found := trials()) == 2 and found[1].intermediate_values, doomed)
        os.killpg(doomed.pid, signal.SIGKILL)
    with ExitStack() as stack:
        for run in [stack.enter_context(each.started("recmill", "tune", "fm")) for each in workers]:
            assert "best of 6" in run.communicate(timeout=300)[0]

    _, killed, *later = trials()
    assert killed.state.name == "FAIL"
    assert sorted(trial.user_attrs["number"] for trial in later) == [1, 2, 3, 4, 5]
    assert [t.params for t in later if t.user_attrs["number"] == 1] == [killed.params]
    assert any(a.datetime_complete > b.datetime_start for a, b in pairwise(later))
    one, other = (each.json("artifacts/variants/fm/tuning.json") for each in workers)
    assert one == other

    project.env["RECMILL_STUDY_STORAGE"] = postgres[0].replace("@", ":hunter2@")
    said = project.run("recmill", "run", "--set", "variants.fm.trials=7", fails=True)
    assert "password authentication failed" in said
    assert "hunter2" not in said


def test_a_service_on_another_host_follows_the_tracking_servers_champion(project, tmp_path):
    port, host = free_port(), Project(tmp_path / "host")
    host.folder.mkdir()
    for each in (project, host):
        each.env["MLFLOW_TRACKING_URI"] = f"http://127.0.0.1:{port}"
    follow = ["recmill", "serve", "--follow", "shop"]

    def serves(client, version):
        deadline = time.monotonic() + 60
        while client.post("/recommend", json={"user": "u1"}).json()["model"]["version"] != version:
            assert time.monotonic() < deadline
            time.sleep(0.2)

    with ExitStack() as registry:
        registry.enter_context(tracking_server(tmp_path / "mlflow", port))
        assert "no champion of a model named 'shop'" in host.run(*follow, fails=True)
        project.run("recmill", "run")
        with host.serving(follow, "/readyz") as client:
            serves(client, "1")
            project.append("data/log.csv", f"u1,i7,{START + 10**6}\n")
            project.run("recmill", "run")
            serves(client, "2")
            (project / "blocked.txt").write_text("i1\n")
            project.run("recmill", "rollback")
            serves(client, "1")
            deadline = time.monotonic() + 60
            while client.post("/recommend", json={"allow": ["i1"]}).json()["items"]:
                assert time.monotonic() < deadline
                time.sleep(0.2)
            assert len(json.loads(project.run("recmill", "versions", "--json"))["versions"]) == 2
            assert list(tmp_path.glob("mlflow/mlartifacts/*/*/artifacts/result.json"))

    # With the registry down, a restarted service has the last champion that it saw.
    host.env["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"
    with host.serving(follow, "/readyz") as client:
        serves(client, "1")


def test_commit_move_records_every_concurrent_move_on_a_tracking_server(tmp_path):
    uri = f"http://127.0.0.1:{(port := free_port())}"
    with tracking_server(tmp_path / "mlflow", port):
        client = MlflowClient(uri, uri)
        client.create_registered_model("shop")
        run = client.create_run("0").info
        for _ in range(2):
            client.create_model_version("shop", run.artifact_uri, run.run_id)
        check_concurrent_moves(uri, tmp_path, ["1", "2"])


@contextmanager
def seaweedfs(folder):
    """The settings of a DVC remote in a new S3 server's bucket, and the keys to it."""
    assert shutil.which("weed"), "install SeaweedFS, such as conda-forge's package seaweedfs"
    keys = {"AWS_ACCESS_KEY_ID": token_hex(8), "AWS_SECRET_ACCESS_KEY": token_hex(16)}
    ports = {
        f"{part}.port{grpc}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for grpc in ("", ".grpc")
    }
    options = ports | {"dir": ".", "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "s3.port.iceberg": 0}
    options |= {"master.telemetry": "false", "master.volumeSizeLimitMB": 64, "volume.max": 20}
    command = ["weed", "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
    with listening(folder, ports["s3.port"], *command, env=keys):
        from s3fs import S3FileSystem

        endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        S3FileSystem(False, endpoint, *keys.values()).mkdir("team")
        yield {"url": "s3://team/shop", "endpointurl": endpoint, "region": "us-east-1"}, keys


@pytest.mark.parametrize("kind", ["folder", "s3"])
def test_a_second_clone_pulls_and_reproduces_without_training(project, tmp_path, kind):
    with ExitStack() as stack:
        remote, keys = {"url": str(tmp_path / "remote")}, {}
        if kind == "s3":
            remote, keys = stack.enter_context(seaweedfs(tmp_path / "weed"))
        clone = Project(tmp_path / "clone")
        for each in (project, clone):
            each.env |= keys
        project.run("dvc", "remote", "add", "--default", "team", remote.pop("url"))
        for name, value in remote.items():
            project.run("dvc", "remote", "modify", "team", name, value)
        project.run("dvc", "push")
        project.run("git", "add", ".")
        project.run(
            "git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m."
        )
        project.run("git", "clone", ".", clone.folder)
        clone.run("dvc", "pull")

    with count_fits(clone) as fit_counts:
        clone.run("dvc", "repro")
    assert "gate" in fit_counts
    assert not any(fit_counts.values())
    assert clone.outputs() == project.outputs()
    assert clone.champion() == 1
    assert clone.run("recmill", "recommend", "--user", "u1") == project.run(
        "recmill", "recommend", "--user", "u1"
    )


def test_a_work_pool_runs_the_retraining_deployment(project, tmp_path):
    port, elsewhere = free_port(), Project(tmp_path / "server")
    schedule = "recmill", "schedule", "--cron", "0 3 29 2 *", "--pool", "night"
    assert "PREFECT_API_URL" in project.run(*schedule, fails=True)
    project.set("tune.every", None)
    api = prefect_api(port)
    env = {"PREFECT_HOME": str(elsewhere.folder), "DO_NOT_TRACK": "1"}
    env |= {"PREFECT_SERVER_ANALYTICS_ENABLED": "false", "PREFECT_WORKER_QUERY_SECONDS": "1"}
    server = "prefect", "server", "start", "--host", "127.0.0.1", "--port", port, "--no-ui"
    with api, listening(elsewhere.folder, port, *server, env=env):
        for each in (project, elsewhere):
            each.env |= env | {"PREFECT_API_URL": str(api.base_url).rstrip("/")}
        assert "prefect worker start --pool night" in project.run(*schedule)
        (deployment,) = api.post("/deployments/filter", json={}).json()
        assert deployment["work_pool_name"] == "night"
        assert deployment["schedules"][0]["schedule"]["cron"] == "0 3 29 2 *"

        project.append("data/log.csv", f"u1,i7,{START + 10**6}\n")
        run = api.post(f"/deployments/{deployment['id']}/create_flow_run", json={}).json()["id"]
        said = elsewhere.run("prefect", "worker", "start", "--pool", "night", "--run-once")
        assert api.get(f"/flow_runs/{run}").json()["state_type"] == "COMPLETED", said
    assert project.champion() == 2
