"""Whole projects whose registry changes under them."""

import shutil
import time

from mlflow import MlflowClient

from benchmarks.scratch import free_port
from pipeline.release import probe
from tests.dag.project import Project
from tests.logs import DAY, START
from tests.services.test_team import tracking_server


def test_serve_and_run_follow_an_externally_moved_alias(project):
    project.append("data/log.csv", f"u0,i99,{START + 20 * DAY}\n")
    project.run("recmill", "run")
    with project.serving("serve", "/readyz") as client:
        project.mlflow.set_registered_model_alias("shop", "champion", "1")
        deadline = time.monotonic() + 120
        while client.post("/recommend", json={}).json()["model"]["version"] != "1":
            assert time.monotonic() < deadline
            time.sleep(0.5)

    for version in ("2", "1"):
        project.mlflow.set_registered_model_alias("shop", "champion", version)
        project.run("recmill", "run")
        assert project.json("reports/gate.json")["outcome"] == "held"
        assert project.json(".recmill/bento.json")["tag"].startswith(f"shop:v{version}-")


def test_run_with_unchanged_inputs_keeps_another_projects_release(project, tmp_path):
    other = Project(shutil.copytree(project.folder, tmp_path / "other"))
    for each in (project, other):
        each.env["MLFLOW_TRACKING_URI"] = f"sqlite:///{tmp_path}/team.db"
    project.run("recmill", "run")
    other.append("data/log.csv", f"u0,i99,{START + 20 * DAY}\n")
    other.run("recmill", "run")
    assert "Another project released" in project.run("recmill", "run")
    assert project.json("artifacts/champion/model.json")["about"]["version"] == "2"


def test_project_works_in_a_directory_that_is_not_url_safe(tmp_path):
    project = Project.create(tmp_path / "My%20Shop ?#")
    project.set("variants", {"ease": {"model": "ease", "trials": 2}})
    assert "the champion is version 1" in project.run("recmill", "flow")
    with project.serving("ui", "/health") as client:
        response = client.get("/api/2.0/mlflow/registered-models/get", params={"name": "shop"})
        assert response.json()["registered_model"]["aliases"][0]["version"] == "1"
    assert (project / ".recmill/prefect/prefect.db").exists()
    assert list(tmp_path.iterdir()) == [project.folder]


def test_probe_reads_what_the_client_reads(tmp_path):
    uri = f"http://127.0.0.1:{(port := free_port())}"
    with tracking_server(tmp_path / "mlflow", port):
        assert probe.read_from_server(uri, "shop") is None
        client = MlflowClient(uri, uri)
        client.create_registered_model("shop")
        assert probe.read_from_server(uri, "shop") == probe.RegisteredModel({}, {})
        run_id = client.create_run("0").info.run_id
        client.create_model_version("shop", f"runs:/{run_id}/model", run_id)
        client.set_registered_model_alias("shop", "champion", "1")
        client.set_registered_model_tag("shop", "move.0", "{}")
        expected = probe.RegisteredModel({"champion": "1"}, {"move.0": "{}"})
        assert probe.read_from_server(f"{uri}/", "shop") == expected


def test_run_shows_a_refused_stock_file_until_it_is_accepted(project):
    project.set("serving", {"availability": {"path": "stock.csv", "id": "sku", "column": "left"}})
    rows = ["sku,left\n", *(f"i{number},1\n" for number in range(120))]
    (project / "stock.csv").write_text("".join(rows))
    project.run("recmill", "run")
    tag = project.json(".recmill/bento.json")["tag"]

    (project / "stock.csv").write_text("".join(rows[:20]))
    assert "stock.csv is refused" in project.run("recmill", "run")
    assert project.json(".recmill/bento.json")["tag"] == tag
    assert "refused" not in project.run("recmill", "run", "--accept-data")
    assert project.json(".recmill/bento.json")["tag"] != tag
