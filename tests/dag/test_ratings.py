import sys

import pandas as pd
import pytest

import pipeline
from tests.logs import rating_log


@pytest.mark.slow
def test_a_project_turns_to_ratings_and_serves_them(project):
    assert "predicts no ratings" in project.run(
        "recmill", "predict", "data/log.csv", "--out", "out.csv", fails=True
    )
    rating_log().to_csv(project / "data/log.csv", index=False)
    neighbours = {"model": "surprise", "settings": {"algorithm": "knn-baseline"}}
    for key, value in {
        "task": "rate",
        "data.columns.rating": "rating",
        "split.kind": "random",
        "evaluation.folds": 2,
        "variants": {"biases": {"model": "biases"}, "knn": neighbours},
        "gate": {"metric": "rmse", "floors": {"mae": 0.6, "liked_at_3": 0.5}},
    }.items():
        project.set(key, value)
    said = project.run("recmill", "run", "--accept-data")
    assert "the champion predicts no ratings" in " ".join(said.split())
    assert all(heading in said for heading in ("RMSE", "liked", "k-fold", "fit"))
    assert project.champion() == 2

    leaderboard = project.json("reports/leaderboard.json")
    assert list(leaderboard) == ["knn", "biases"]
    assert (
        leaderboard["knn"]["rmse"]
        < leaderboard["knn"]["kfold_rmse"]
        < leaderboard["biases"]["rmse"]
    )
    assert "Liked@10" in (project / "reports/report.html").read_text()
    (bento,) = project.folder.glob(".recmill/bentoml/bentos/shop/v2-*")
    assert "scikit-surprise==" in (bento / "bento.yaml").read_text()

    asked = [{"user": "u9", "item": "i3"}, {"user": 7, "item": "i3"}, {"user": "u1", "item": "=i"}]
    pairs = pd.DataFrame(asked).astype(str)
    expected = pipeline.load(project / "artifacts/champion").predict(pairs)
    assert expected["fallback"].tolist() == [False, True, True]
    pairs.to_csv(project / "pairs.csv", index=False)
    assert "unknown user or item: 2" in project.run(
        "recmill", "predict", "pairs.csv", "--out", "out.csv"
    )
    written = pd.read_csv(project / "out.csv")
    assert written.pop("item").tolist() == ["i3", "i3", "'=i"]
    pd.testing.assert_frame_equal(written, expected.drop(columns="item"))
    assert "overwrite" in project.run(
        "recmill", "predict", "pairs.csv", "--out", "pairs.csv", fails=True
    )

    with project.serving("serve", "/readyz") as client:
        answer = client.post("/predict", json={"pairs": asked}).json()
        assert answer["predictions"] == expected.to_dict("records")
        assert answer["model"]["version"] == "2"
        assert client.post("/predict", json={"pairs": []}).json()["predictions"] == []
        empty = client.post("/predict", json={"pairs": [{"user": "u1", "item": ""}]}).json()
        assert empty["predictions"][0]["fallback"]
        for field, pair in [("item", {"user": "u1"}), ("time", asked[0] | {"time": []})]:
            refusal = client.post("/predict", json={"pairs": [pair]})
            assert (refusal.status_code, field in refusal.text) == (400, True)
        assert client.post("/recommend", json={"user": "u9"}).json()["source"] == "surprise"

    project.env |= {"MLFLOW_TRACKING_URI": project.tracking_uri, "MLFLOW_DISABLE_TELEMETRY": "true"}
    script = f"""
import mlflow
print(mlflow.pyfunc.load_model("models:/shop@champion").predict({asked[:1]})["rating"][0])
"""
    rating = project.run(sys.executable, "-I", "-c", script).splitlines()[-1]
    assert float(rating) == pytest.approx(expected["rating"][0])
