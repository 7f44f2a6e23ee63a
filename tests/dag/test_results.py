import json
import sys

import pandas as pd
import psutil

import pipeline
from tests.dag.project import listed


def test_scores_reach_the_leaderboard_dvc_and_mlflow(original):
    leaderboard = original.json("reports/leaderboard.json")
    assert list(leaderboard) == ["ease", "fm"]
    assert leaderboard["ease"]["hr_at_10"] > 0.9
    metrics = json.loads(original.run("dvc", "metrics", "show", "--json"))[""]["data"]
    assert metrics["reports/variants/fm/metrics.json"]["data"] == leaderboard["fm"]

    runs = {run.info.run_name: run for run in original.runs()}
    ease, fm = runs["ease"], runs["fm"]
    assert leaderboard["fm"].items() <= fm.data.metrics.items()
    assert fm.data.metrics["hr_at_3_low"] < fm.data.metrics["hr_at_3_high"]
    assert {"data_hash", "code_version", "protocol"} <= fm.data.tags.keys()
    assert fm.data.params["factors"] == "4"
    curve = original.mlflow.get_metric_history(fm.info.run_id, "curve_loss")
    assert [point.step for point in curve] == [1, 2]
    parents = [run.data.tags.get("mlflow.parentRunId") for run in runs.values()]
    assert parents.count(ease.info.run_id) == 3


def test_a_run_leaves_nothing_for_git_but_its_lock_file(original):
    untracked = original.run("git", "ls-files", "--others", "--exclude-standard", "--directory")
    given = {
        ".dvc/",
        ".dvcignore",
        ".gitignore",
        ".recmill-format",
        "bentofile.yaml",
        "blocked.txt",
        "pipeline/",
        "params.yaml",
    }
    assert set(untracked.split()) - given == {"data.dvc", "dvc.yaml", "dvc.lock"}


def test_dvc_draws_the_curves(project):
    plots = json.loads(project.run("dvc", "plots", "show", "--json"))["data"]
    (curve,) = plots["reports/variants/fm/curve.csv"]
    assert len(curve["content"]["data"]["values"]) == 2


def test_recommend_and_export_agree(project):
    project.run("recmill", "export", "--k", "3", "--out", "lists.csv")
    lists = pd.read_csv(project / "lists.csv")
    assert (list(lists), len(lists)) == (["user", "item", "rank", "score"], 450)
    shown = project.run("recmill", "recommend", "--user", "u7", "--k", "3")
    assert all(f"[b]Title {item} " in shown for item in lists["item"][lists["user"] == "u7"])
    assert "does not know user 'u07'" in project.run("recmill", "recommend", "--user", "u07")


def test_commands_say_what_is_missing(fresh):
    assert "`recmill run` makes one" in fresh.run("recmill", "recommend", "--user", "1", fails=True)
    assert "`recmill run` logs them" in fresh.run("recmill", "ui", fails=True)
    assert "`recmill run` makes one" in fresh.run("recmill", "serve", fails=True)


def test_the_champion_is_served_on_loopback(project):
    champion = pipeline.champion(project.folder)
    with project.serving("serve", "/readyz") as client:
        answer = client.post("/recommend", json={"user": "u7", "k": 3}).json()
        assert answer["items"] == listed(champion.recommend("u7", 3))
        assert (answer["source"], answer["model"]["version"]) == ("ease", "1")
        visitor = client.post("/recommend", json={"user": 7, "history": ["i1"], "allow": ["i2"]})
        assert [item["id"] for item in visitor.json()["items"]] == ["i2"]
        assert visitor.json()["unknown"] == {"user": ["7"]}
        for field, value in [("k", 0), ("users", "u7"), ("context", {"hour": 8})]:
            refusal = client.post("/recommend", json={field: value})
            assert refusal.status_code == 400
            assert field in refusal.text
        ours = [c for child in psutil.Process().children(True) for c in child.net_connections()]
        assert {c.laddr.ip for c in ours if c.status == "LISTEN"} == {"127.0.0.1"}


def test_a_moved_projects_champion_is_in_the_ui_and_loads_with_pyfunc(project):
    with project.serving("ui", "/health") as client:
        alias = {"name": "shop", "alias": "champion"}
        found = client.get("/api/2.0/mlflow/registered-models/alias", params=alias).json()
        assert found["model_version"]["version"] == "1"

    project.env |= {
        "MLFLOW_TRACKING_URI": project.tracking_uri,
        "MLFLOW_ALLOW_PICKLE_DESERIALIZATION": "false",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }
    script = """
import mlflow
model = mlflow.pyfunc.load_model("models:/shop@champion")
print(*model.predict([{"user": "u7", "k": 2}, {"history": ["i1"]}])["item"])
"""
    champion = pipeline.load(project / "artifacts/champion")
    expected = champion.recommend("u7", 2).ids + champion.recommend(history=["i1"]).ids
    assert project.run(sys.executable, "-I", "-c", script).splitlines()[-1].split() == expected
    stored = {path.suffix for path in (project / ".recmill").rglob("*")}
    assert not stored & {".pkl", ".pickle", ".pt", ".joblib"}
