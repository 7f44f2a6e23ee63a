"""The real server: its spec under schemathesis, and its Bento elsewhere."""

import shutil
import subprocess
import sys

import pytest

from benchmarks.scratch import ROOT
from pipeline import fit
from tests.dag.project import Project
from tests.logs import rating_log
from tests.shop import items, shop


@pytest.fixture
def served(tmp_path):
    """All that `recmill serve` needs of a project."""
    (tmp_path / "params.yaml").write_text("name: shop\n")
    shop().save(tmp_path / "artifacts/champion")
    return Project(tmp_path)


def test_schemathesis_finds_no_fault(served):
    fit(rating_log(), "bayesian-fm", items=items(), epochs=1).save(served / "artifacts/champion")
    with served.serving("serve", "/readyz") as client:
        assert "/recommend" in client.get("/docs.json").json()["paths"]
        # A request that suits the spec may still name an attribute that this model lacks.
        options = ["--checks=all", "--exclude-checks=positive_data_acceptance", "--seed=0"]
        spec = str(client.base_url.join("/openapi.json"))
        assert "Tested: 8" in served.run("schemathesis", "run", spec, *options, "--max-examples=50")


def test_a_bento_serves_from_a_clean_environment_and_stays_pinned(served, tmp_path_factory):
    shutil.copy(ROOT / "bentofile.yaml", served.folder)
    (served / "blocked.txt").write_text("i1\n")
    script = """
from pipeline import project
project.enter()
from pipeline.release import bento, rules
print(bento.build_champion("shop", "1", rules.take_snapshot(project.CHAMPION)))
"""
    tag = served.run(sys.executable, "-c", script).split()[-1]
    away = Project(tmp_path_factory.mktemp("another folder"))
    served.env["BENTOML_HOME"] = str(served / ".recmill/bentoml")
    served.run("bentoml", "export", tag, away / "shop.bento")
    shutil.rmtree(served / "artifacts")

    folder = served / ".recmill/bentoml/bentos" / tag.replace(":", "/")
    assert {path.name for path in (folder / "src").iterdir()} - {"bentofile.yaml"} == {
        "artifacts",
        "blocked.txt",
        "pipeline",
    }
    uv = sys.executable, "-m", "uv"
    away.run(*uv, "venv", "--python", sys.executable, "env")
    away.run(*uv, "pip", "install", "--python", "env", "-r", folder / "env/python/requirements.txt")
    installed = set(away.run(*uv, "pip", "freeze", "--python", "env").replace("==", " ").split())
    assert not installed & {
        "dvc",
        "great-expectations",
        "mlflow",
        "optuna",
        "prefect",
        "recmill",
        "torch",
    }
    shutil.rmtree(served / ".recmill")

    away.env |= {
        "BENTOML_HOME": str(away / "home"),
        "BENTOML_DO_NOT_TRACK": "true",
        "RECMILL_API_KEY": "secret",
    }
    away.run("env/bin/bentoml", "import", away / "shop.bento")
    with away.serving(["env/bin/bentoml", "serve", tag], "/readyz") as client:
        for path in ("/", "/metrics", "/docs.json", "/model"):
            assert client.get(path).status_code == 401
            assert client.get(path, headers={"x-api-key": "secret"}).status_code == 200
        client.headers["x-api-key"] = "secret"
        answer = client.post("/recommend", json={"history": ["i0"]}).json()
        assert [item["id"] for item in answer["items"]] == shop().without(["i1"]).recommend(
            history=["i0"]
        ).ids
        assert client.post("/search", json={"text": "amelie"}).json()["items"][0]["id"] == "i20"
        assert "Suggestions" in client.get("/").text


def test_systemd_accepts_the_unit(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    project = Project.create(tmp_path / "100% of my shop")
    unit = project.run(
        "recmill", "schedule", "--cron", "*/5 * * * *", "--timezone", "Asia/Tokyo", "--systemd"
    )
    assert '"--cron" "*/5 * * * *" "--timezone" "Asia/Tokyo"' in unit
    (path := tmp_path / "recmill-shop.service").write_text(unit)
    verdict = subprocess.run(["systemd-analyze", "verify", path], capture_output=True, text=True)
    assert (verdict.returncode, "recmill-shop" in verdict.stderr) == (0, False)
