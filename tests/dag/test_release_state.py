import pytest

pytestmark = pytest.mark.slow


def test_run_rebuilds_only_the_bento_when_a_custom_block_list_changes(project):
    project.set("serving", {"blocked": "legal.txt"})
    (project / "legal.txt").write_text("i1\n")
    project.repro()
    project.append("legal.txt", "i2\n")
    assert project.repro() == {"package"}
    directory = project.json(".recmill/bento.json")["tag"].replace(":", "/")
    assert "i2" in (project / f".recmill/bentoml/bentos/{directory}/src/blocked.txt").read_text()
    assert project.versions() == 1


def test_run_stops_until_a_lost_hold_is_lifted(project):
    project.run("recmill", "promote", "1")
    (project / ".recmill/mlflow/mlflow.db").unlink()
    output = project.run("recmill", "run", fails=True)
    assert "version 1 is on hold" in output
    assert "Traceback" not in output

    project.run("recmill", "promote", "--resume")
    project.run("recmill", "run")
    assert project.champion() == 1
