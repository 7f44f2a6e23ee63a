import shutil

import pytest

import pipeline
from tests.dag.project import listed
from tests.logs import shop_items

QUICK = {"epochs": 1, "factors": 4}


@pytest.mark.slow
def test_a_blend_of_variants_is_released_served_and_defends_its_place(project, encoder):
    shop_items().assign(title=lambda items: items["title"] + " <b>").to_csv(
        project / "data/items.csv", index=False
    )
    shutil.copytree(encoder, project / "encoder")
    project.set("name", "blended")
    project.set("data.items.categories", ["genre"])
    text = {"model": "text", "settings": {"encoder": "encoder"}}
    project.set("variants", {"words": text, "als": {"model": "als", "settings": QUICK}})
    project.set("blend", {"retrievers": ["words", "als"]})
    project.run("recmill", "run")

    assert next(iter(project.json("reports/leaderboard.json"))) == "blend"
    recipe = project.json("artifacts/blend/result.json")["recipe"]
    parts = [project.json(f"artifacts/variants/{name}/result.json") for name in ("words", "als")]
    assert recipe["settings"]["retrievers"] == [part["recipe"] for part in parts]
    assert len(list((project / "artifacts/text").glob("*.safetensors"))) == 1
    report = (project / "reports/report.html").read_text()
    assert "&lt;b&gt;" in report
    assert "<b>" not in report

    tested, champion = (
        pipeline.load(project / f"artifacts/{n}") for n in ("blend/model", "champion")
    )
    assert champion.contents.own_route.scorer.ranker == tested.contents.own_route.scorer.ranker
    assert champion.contents.histories.lengths.sum() == 1800
    with project.serving("serve", "/readyz") as client:
        answer = client.post("/recommend", json={"user": "u7", "k": 9}).json()
        assert answer["items"] == listed(champion.recommend("u7", 9))
        assert answer["source"] == "blend"
        assert client.post("/recommend", json={"genres": ["tea"]}).json()["source"] == "genre"

    project.append("encoder/README.md", "Edited.")
    project.run("python", "-m", "pipeline.stages", "code")
    assert "embed" in project.run("dvc", "status")
    shutil.copytree(encoder, project / "encoder", dirs_exist_ok=True)

    # With its variants gone and its score forgotten, the gate rebuilds it from its recipe alone.
    (project / "artifacts/gate/contenders.json").unlink()
    project.set("variants", {"words": text})
    project.set("blend", {})
    project.run("recmill", "run")
    decision = project.json("reports/gate.json")
    assert (decision["outcome"], decision["winner"], decision["champion"]) == ("kept", "blend", "1")
