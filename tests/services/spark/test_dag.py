"""Whole runs through a Spark Connect server, beside the same runs on pandas."""

import sys
from pathlib import Path

import pandas as pd
import pyspark
import pytest

import pipeline
from benchmarks.scratch import free_port
from tests.dag.project import Project
from tests.dag.results import get_changed_stages
from tests.logs import orders, rating_log
from tests.services.servers import listening
from tests.services.spark.shares import assert_same_rows


@pytest.fixture(scope="module")
def connect(tmp_path_factory):
    """Its address, and the folder that only it knows as viewfs://lake/shop."""
    folder, port = tmp_path_factory.mktemp("connect"), free_port()
    (lake := folder / "lake").mkdir()
    config = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.hadoop.fs.viewfs.mounttable.lake.link./shop": lake.as_uri(),
        "spark.ui.enabled": "false",
    }
    command = [Path(pyspark.__file__).with_name("bin") / "spark-submit", "--master", "local[2]"]
    command += [word for pair in config.items() for word in ("--conf", "{}={}".format(*pair))]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    env = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    with listening(folder, port, *command, env=env):
        yield f"sc://127.0.0.1:{port}", lake


def sets(**settings):
    return [f"--set={key.replace('__', '.')}={value}" for key, value in settings.items()]


def results(project):
    scores = project.json("reports/leaderboard.json")
    return scores, project.json("artifacts/split/protocol.json")


def test_one_setting_moves_a_run_to_a_cluster_and_its_file_system(tmp_path, connect):
    (master, lake), source = connect, tmp_path / "orders.csv"
    orders().to_csv(source, index=False)
    variants = "{item-knn: {model: item-knn, trials: 2}, ease: {model: ease}}"
    project = Project.init(tmp_path / "shop", "--data", source, *sets(variants=variants))
    project.run("recmill", "run", "--no-release")
    scores, protocol = results(project)

    (lake / "logs").mkdir()
    source.rename(lake / "logs/orders.csv")
    elsewhere = sets(
        spark__master=master,
        spark__storage="viewfs://lake/shop/tables",
        spark__bucket_rows=2000,
        data__events="viewfs://lake/shop/logs",
        source="{}",
    )
    project.run("recmill", "run", "--engine", "spark", *elsewhere)
    assert results(project) == ({name: pytest.approx(scores[name]) for name in scores}, protocol)
    assert len(list(lake.glob("tables/split-train-*/bucket=*/*.parquet"))) == 2
    assert not list(project.folder.glob("artifacts/split/*/bucket=*"))
    project.run("recmill", "run")
    assert get_changed_stages(project) == {}

    limited = sets(variants__ease__settings="{l2: 9}", spark__one_machine_events=9)
    assert "ease needs one machine" in project.run("recmill", "run", *limited, fails=True)

    with (lake / "logs/orders.csv").open("a") as log:
        log.write("B1,c1,00001,Thing 00001,2024-03-31 00:00:00,1\n")
    project.run("dvc", "repro", "code")
    assert "ingest" in project.run("dvc", "status")


def test_a_server_that_is_down_is_named(fresh):
    down = sets(spark__master=f"sc://127.0.0.1:{free_port()}")
    said = fresh.run("recmill", "run", "--engine", "spark", *down, fails=True)
    assert "`spark.master` does not answer" in said


def test_ratings_are_learned_by_mllib_and_the_lists_exported_by_the_executors(tmp_path, connect):
    (master, lake), source = connect, tmp_path / "ratings.csv"
    rating_log().to_csv(source, index=False)
    options = sets(
        variants="{als: {model: als-rating, settings: {factors: 4, epochs: 4}}}",
        spark="{bucket_rows: 2000}",
        spark__master=master,
        engine="spark",
        evaluation__folds=2,
    )
    project = Project.init(tmp_path / "films", "--data", source, "--task", "rate", *options)
    project.run("recmill", "run")
    scores = project.json("reports/leaderboard.json")["als"]
    assert scores["rmse"] < scores["kfold_rmse"] < 0.7
    assert len(list(project.folder.glob("artifacts/split/train.parquet/bucket=*/*"))) == 2

    expected = pipeline.champion(project.folder).recommend_all(3)
    project.run("recmill", "export", "--k", "3", "--out", "lists.parquet")
    assert_same_rows(pd.read_parquet(project / "lists.parquet"), expected)
    export = "recmill", "export", "--k", "3", "--out", "viewfs://lake/shop/lists"
    assert "Wrote 360 rows" in project.run(*export)
    assert "lists exists; give a folder that does not" in project.run(*export, fails=True)
    assert_same_rows(pd.read_parquet(lake / "lists"), expected)
