import json
import sys
from contextlib import chdir

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pipeline
from benchmarks.scratch import ROOT
from pipeline.deployed import apply_rules, get_rules_fingerprint, withholding
from pipeline.files import write_json
from pipeline.project import MLFLOW_DATABASE
from pipeline.release import bento, champion, following, store
from pipeline.release.history import Move
from pipeline.serving_files import RULES, RULES_SNAPSHOT
from tests.shop import shop

CATALOG = list(shop().contents.items.ids)
BLOCKED_ID, SOLD_OUT_ID, UNLISTED_ID = shop().recommend("u1").ids[:3]
EXPECTED_IDS = shop().without([BLOCKED_ID, SOLD_OUT_ID, UNLISTED_ID]).recommend("u1").ids

ID_SETS = st.sets(st.sampled_from("abcd"))


def write_rules(project):
    project.append(
        "params.yaml",
        "serving: {blocked: legal.txt, availability: {path: stock.csv, id: sku, column: count}}\n",
    )
    (project / "legal.txt").write_text(f"{BLOCKED_ID}\n")
    rows = [f"{i},{int(i != SOLD_OUT_ID)},secret\n" for i in CATALOG if i != UNLISTED_ID]
    (project / "stock.csv").write_text("".join(["sku,count,cost\n", *rows]))


@pytest.fixture
def published_project(project, monkeypatch):
    """The rules are set after the champion was registered."""
    write_rules(project)
    monkeypatch.setattr(bento, "_build", lambda *arguments: None)
    bento.package()
    return project


@pytest.mark.parametrize("name", ["legal.txt", "stock.csv"])
def test_get_rules_fingerprint_changes_with_a_rule_file(project, name):
    write_rules(project)
    before = get_rules_fingerprint()
    assert get_rules_fingerprint() == before
    project.append(name, "i0,0,0\n")
    assert get_rules_fingerprint() != before


@given(blocked=ID_SETS, listed=ID_SETS, all_but=st.booleans())
def test_snapshot_withholds_the_union_of_its_rules(tmp_path_factory, blocked, listed, all_but):
    root = tmp_path_factory.mktemp("snapshot")
    snapshot = {
        "blocked": {"ids": sorted(blocked), "all_but": False},
        "availability": {"ids": sorted(listed), "all_but": all_but},
    }
    write_json(root / RULES_SNAPSHOT, snapshot)
    rules = [read(pd.Index(list("abc"))) for read in withholding(root).readers(root).values()]
    for item in "abcde":
        expected = item in blocked or (item in listed) != all_but
        assert any(rule.holds(item) for rule in rules) == expected


def test_catch_up_takes_the_published_rules(published_project, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.tracking_uri())
    (host := tmp_path / "host").mkdir()
    with chdir(host):
        following.catch_up("shop")
    assert apply_rules(shop(), host).recommend("u1").ids == EXPECTED_IDS

    # A key in the environment replaces that rule alone.
    (tmp_path / "empty.txt").touch()
    monkeypatch.setenv(RULES, json.dumps({"blocked": str(tmp_path / "empty.txt")}))
    expected = shop().without([SOLD_OUT_ID, UNLISTED_ID]).recommend("u1").ids
    assert apply_rules(shop(), host).recommend("u1").ids == expected


def test_crown_publishes_the_current_rules_to_an_earlier_version(project, registry_store):
    write_rules(project)
    champion.crown(registry_store, Move(action="rollback", version="1", holds=True))
    snapshots = [path.read_text() for path in MLFLOW_DATABASE.parent.rglob("rules.json")]
    assert sum("availability" in snapshot for snapshot in snapshots) == 1
    assert "secret" not in "".join(snapshots)


def test_crown_succeeds_when_a_rule_file_is_missing(project, registry_store):
    write_rules(project)
    (project / "stock.csv").unlink()
    champion.crown(registry_store, Move(action="rollback", version="1", holds=True))
    assert project.json(".recmill/registered.json")["version"] == "1"


LOAD_MODEL = """
import sys, mlflow
mlflow.set_tracking_uri("sqlite:///.recmill/mlflow/mlflow.db")
# Without `dst_path`, MLflow percent-decodes this project's path.
model = mlflow.pyfunc.load_model("models:/shop@champion", dst_path=sys.argv[1])
"""
FIT_MODEL = """
import pipeline
from tests.logs import shop_log
assert pipeline.fit(shop_log(), "popularity").recommend().ids
"""
HIDE_PACKAGE = "import sys; sys.modules['pipeline'] = None"
PREDICT = "print(*model.predict([{'user': 'u1'}])['item'])"


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param([LOAD_MODEL, FIT_MODEL], id="load first"),
        pytest.param([FIT_MODEL, LOAD_MODEL], id="fit first", marks=pytest.mark.slow),
        pytest.param([HIDE_PACKAGE, LOAD_MODEL], id="not installed", marks=pytest.mark.slow),
    ],
)
def test_pyfunc_applies_the_rules_independently_of_the_package(published_project, steps, tmp_path):
    published_project.env["PYTHONPATH"] = str(ROOT)
    script = "\n".join([*steps, PREDICT])
    output = published_project.run(sys.executable, "-c", script, tmp_path)
    assert output.splitlines()[-1].split() == EXPECTED_IDS


@pytest.mark.slow
def test_bento_applies_the_availability_snapshot(project):
    write_rules(project)
    tag = project.run("recmill", "promote", "3").split()[-1]
    for name in ("params.yaml", "legal.txt", "stock.csv"):
        (project / name).unlink()
    project.env["BENTOML_HOME"] = str(project / ".recmill/bentoml")
    project.env["BENTOML_DO_NOT_TRACK"] = "true"
    with project.serving(["bentoml", "serve", tag], "/readyz") as client:
        items = client.post("/recommend", json={"user": "u1"}).json()["items"]
    assert [item["id"] for item in items] == EXPECTED_IDS


@pytest.mark.slow
def test_bento_has_the_accepted_block_list_when_the_file_is_missing(project):
    write_rules(project)
    pipeline.champion()
    (project / "legal.txt").unlink()
    directory = project.run("recmill", "promote", "3").split()[-1].replace(":", "/")
    block_list = project / f".recmill/bentoml/bentos/{directory}/src/blocked.txt"
    assert block_list.read_text().split() == [BLOCKED_ID]
