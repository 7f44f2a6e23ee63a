import os
import shutil

import pytest
from mlflow import MlflowClient

import pipeline
from tests.dag.project import at_work, wait_until
from tests.logs import DAY, START


def test_a_worse_challenger_is_not_promoted_and_new_data_still_ships(project):
    project.set("variants", {"popular": {"model": "popularity"}})
    project.repro()
    gate = project.json("reports/gate.json")
    assert (gate["outcome"], gate["winner"]) == ("kept", "ease")
    assert "not significantly better" in gate["reasons"][0]
    assert (project.champion(), project.versions()) == (1, 1)

    bento = project.json(".recmill/bento.json")
    project.append("data/log.csv", f"u0,brand new,{START + 20 * DAY}\nnewcomer,i1,{START}\n")
    assert "fitting the recipe of ease on this split" in project.run("dvc", "repro")
    assert project.json("reports/gate.json")["outcome"] == "kept"
    assert project.champion() == 2
    assert project.json(".recmill/bento.json") != bento
    champion = pipeline.load(project / "artifacts/champion")
    assert champion.recommend("newcomer").source == "ease"
    # That item's only event is a test event: the release was fitted on all of them.
    assert champion.recommend(allow=["brand new"]).ids == ["brand new"]


def test_a_missed_floor_leaves_the_champion_alone(project):
    before, bento = project.outputs(), project.json(".recmill/bento.json")
    output = project.run("recmill", "run", "--set", "gate.floors.precision_at_10=0.5", fails=True)
    assert "below the floor of 0.5. The champion stays at version 1." in output
    assert "Traceback" not in output
    after = project.outputs()
    assert {name for name in before if after[name] != before[name]} == {"reports/gate.json"}
    assert (project.champion(), project.versions()) == (1, 1)
    assert project.json(".recmill/bento.json") == bento


@pytest.mark.slow
def test_lost_state_is_rebuilt_and_a_better_challenger_is_promoted(project):
    shutil.rmtree(project / ".recmill")
    variants = {
        "fm": {"model": "fm", "settings": {"epochs": 2, "batches_per_epoch": 2, "factors": 4}}
    }
    params = (project / "params.yaml").read_text()
    project.set("variants", variants)
    project.set("gate.match_baseline", False)
    assert project.repro() == {"embed", "select", "report", "gate", "package"}
    assert {run.info.run_name for run in project.runs()} == {"fm", "release of fm"}

    (project / "params.yaml").write_text(params)
    project.repro()
    gate = project.json("reports/gate.json")
    assert (gate["outcome"], gate["winner"], project.champion()) == ("promoted", "ease", 2)


def test_bad_data_stops_the_run_with_a_report(project):
    project.append("data/log.csv", "u1,=1+1,yesterday\n" * 20)
    output = project.run("recmill", "run", fails=True)
    assert "expect_column_values_to_be_between(share_unusable)" in output
    for report in (output, (project / "reports/validation.html").read_text()):
        assert all(part in report for part in ("1802", "its time is not a date", "yesterday"))
    assert (project / "reports/set-aside.csv").read_text().count(",u1,'=1+1,yesterday") == 20
    assert "split" not in output
    assert project.versions() == 1


def test_shuffled_rows_release_nothing_and_a_lost_bento_is_built_again(project):
    header, *rows = (project / "data/log.csv").read_text().splitlines(keepends=True)
    (project / "data/log.csv").write_text("".join([header, *reversed(rows)]))
    shutil.rmtree(project / ".recmill/bentoml")
    assert project.repro() == {"ingest", "validate", "split", "gate", "package"}
    assert project.versions() == 1
    assert len(list(project.folder.glob(".recmill/bentoml/bentos/shop/v1-*"))) == 1


@pytest.mark.slow
def test_another_registry_gets_the_release(project, tmp_path):
    project.env["MLFLOW_TRACKING_URI"] = uri = f"sqlite:///{tmp_path}/team.db"
    assert "gate" in project.repro()
    assert MlflowClient(uri, uri).get_model_version_by_alias("shop", "champion").version == 1
    assert project.repro() == set()


def test_a_linked_file_is_refused_and_left_as_it_is(fresh, tmp_path):
    (fresh / "data/log.csv").symlink_to((fresh / "data/log.csv").rename(tmp_path / "export.csv"))
    assert "data/log.csv is a link" in fresh.run("recmill", "run", fails=True)
    assert (fresh / "data/log.csv").is_symlink()


@pytest.mark.slow
def test_a_manual_promotion_holds_and_pruning_spares_what_is_needed(project):
    assert "no champion came before" in project.run("recmill", "rollback", fails=True)
    assert "no version 7" in project.run("recmill", "promote", "7", fails=True)
    first_log = (project / "data/log.csv").read_bytes()
    project.set("variants", {"ease": {"model": "ease"}})
    project.append("data/log.csv", f"u0,i99,{START + 20 * DAY}\n")
    with project.started("recmill", "run") as run:
        wait_until(lambda: at_work(run, "split"), run)
        project.run("recmill", "promote", "1", "--reason", "[b]frozen")
        said = " ".join(run.communicate(timeout=200)[0].split())
    assert "Version 2 is registered, and waits" in said
    assert project.champion() == 1
    assert "Bento: shop:v2-" in project.run("recmill", "promote", "2", "--resume")
    assert pipeline.champion(project.folder).label["version"] == "2"
    assert "[b]frozen" in project.run("recmill", "versions")

    def cached():
        return {path.read_bytes() for path in project.folder.glob(".dvc/cache/files/md5/*/*")}

    assert first_log in cached()
    script = """
from pipeline import project
project.enter()
from pipeline.release import pruning, store
with store.opened("shop") as opened:
    print(*pruning.prune(opened, 1).values(), pruning.prune(opened, 0)["Bentos"])
"""
    # Its data is spared even if the project has moved on from it.
    second_log = (project / "data/log.csv").read_bytes()
    project.append("data/log.csv", f"u1,i99,{START + 20 * DAY}\n")
    project.run("dvc", "commit", "--force", "data.dvc")
    for path in project.folder.glob(".dvc/cache/files/md5/*/*"):
        os.utime(path, (0, 0))
    assert project.run("python", "-c", script).split()[-3:] == ["0", "0", "1"]
    assert (first_log in cached(), second_log in cached()) == (False, True)
    assert {
        (project / name).read_bytes() for name in ("data/log.csv", "data/items.csv")
    } <= cached()
