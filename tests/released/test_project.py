"""A project that a release created must open, roll back and retrain."""

import json
import shutil

import pandas as pd
import pytest

import pipeline
from pipeline.project import MLFLOW_DATABASE
from pipeline.release.sync import synchronize_project
from pipeline.upgrading.runner import upgrade_project
from tests.released.calls import assert_call_matches, assert_result_matches

MLFLOW_SCRIPT = """
import sys
import mlflow

mlflow.set_tracking_uri("sqlite:///.recmill/mlflow/mlflow.db")
model = mlflow.pyfunc.load_model(sys.argv[1])
model.predict([{"user": "c4", "k": 100}]).to_csv("lists.csv")
"""
# The project's blocked and unavailable item, which a released MLflow model does not filter.
EXCLUDED_ITEMS = ["00001", "00002"]


def get_versions(project):
    return json.loads(project.run("recmill", "versions", "--json"))


def select_stored_keys(actual, expected):
    """Return `actual` without the keys that were added after the release."""
    if isinstance(expected, dict):
        return {key: select_stored_keys(actual[key], expected[key]) for key in expected}
    if isinstance(expected, list):
        return [select_stored_keys(*pair) for pair in zip(actual, expected, strict=True)]
    return actual


def assert_champion_is(project, expected, version):
    champion = pipeline.champion(project.folder)
    assert champion.label["version"] == version
    for call in expected["calls"][version]:
        assert_call_matches(champion, call)


def test_champion_gives_released_lists(released_project, expected):
    assert_champion_is(released_project, expected, "1")


def test_recommend_command_gives_released_list(released_project, expected):
    output = released_project.run("recmill", "recommend", "--user=c4", "--k=100", "--json")
    response = json.loads(output)
    scores = {item["id"]: item["score"] for item in response["items"]}
    actual = {"source": response["source"], "scores": scores}
    assert_result_matches(actual, expected["calls"]["1"][0]["expected"])


def test_versions_shows_released_history(released_project, expected):
    actual = get_versions(released_project)
    assert select_stored_keys(actual, expected["versions"]) == expected["versions"]


def test_upgrade_records_released_hold(released_project, monkeypatch):
    monkeypatch.chdir(released_project.folder)
    upgrade_project(print)
    MLFLOW_DATABASE.unlink()
    with pytest.raises(pipeline.RecmillError, match="version 1 is on hold since the rollback"):
        synchronize_project()


def test_promote_installs_released_version(released_project, expected):
    released_project.run("recmill", "promote", "2")
    assert_champion_is(released_project, expected, "2")


@pytest.mark.slow
def test_rollback_works_in_moved_project(released_project, expected, tmp_path):
    released_project.folder = released_project.folder.rename(tmp_path / "moved shop")
    released_project.run("recmill", "promote", "2")
    released_project.run("recmill", "rollback")
    assert_champion_is(released_project, expected, "1")
    moves = [(move["action"], move["version"]) for move in get_versions(released_project)["moves"]]
    assert moves[2:] == [("rollback", "1"), ("promote", "2"), ("rollback", "1")]


@pytest.mark.slow
@pytest.mark.parametrize(("suffix", "version"), [("@champion", "1"), ("/2", "2")])
def test_mlflow_model_gives_released_list(released_project, expected, suffix, version):
    released_project.env["MLFLOW_ALLOW_PICKLE_DESERIALIZATION"] = "false"
    released_project.run("python", "-c", MLFLOW_SCRIPT, f"models:/shop{suffix}")
    rows = pd.read_csv(released_project / "lists.csv", dtype={"item": str}, index_col="item")
    actual = {"source": rows["source"].iloc[0], "scores": dict(rows["score"].drop(EXCLUDED_ITEMS))}
    assert_result_matches(actual, expected["calls"][version][0]["expected"])


@pytest.mark.slow
def test_run_retrains_on_next_export(released_project, expected):
    project = released_project
    shutil.copyfile(project / "../next-orders.csv", project / "../exports/orders.csv")
    project.run("recmill", "promote", "--resume")
    project.run("recmill", "run")

    assert (
        len(pd.read_parquet(project / "artifacts/events.parquet")) == expected["next_event_count"]
    )
    decision = project.json("reports/gate.json")
    assert (decision["outcome"], decision["champion_before"]) == ("promoted", "1")
    assert "is significantly better than the champion's recipe (als)" in decision["reasons"][0]
    assert pipeline.champion(project.folder).label["version"] == "3"


@pytest.mark.slow
def test_run_checks_drift_against_released_profile(released_project):
    """The retraining test would also pass if the accepted export's profile were ignored."""
    project = released_project
    orders = pd.read_csv(project / "../next-orders.csv", dtype=str)
    is_new = orders["Order Date"] >= "2024-03-28"
    orders.loc[is_new, "Customer ID"] = "account-" + orders["Customer ID"]
    orders.to_csv(project / "../exports/orders.csv", index=False)
    assert "failed validation" in project.run("recmill", "run", fails=True)
    assert pipeline.champion(project.folder).label["version"] == "1"
