import shutil
from pathlib import Path

import pytest
from dvc.utils.serialize import load_yaml

from pipeline import RecmillError
from pipeline.params import checked

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def params(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copy(ROOT / "params.yaml", tmp_path))


@pytest.mark.parametrize(
    "example", sorted((ROOT / "examples").glob("*.yaml")), ids=lambda p: p.name
)
def test_the_examples_are_valid(params, example):
    shutil.copy(example, params)
    assert checked().variants


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("threads:", "thraeds:", "training.thraeds: unknown key 'thraeds'; did you mean 'threads'"),
        ("model: ease", "model: eaze", "ease.model: unknown model 'eaze'; did you mean 'ease'"),
        ("l2:", "l3:", "variants.ease.search.l3: unknown key 'l3'; did you mean 'l2'"),
        ("metric: ndcg_at_10", "metric: ndcg@10", "did you mean 'ndcg_at_10'"),
        ("  popularity:", "  a; rm -r x:", "lower-case letters and digits"),
    ],
)
def test_a_mistake_gets_its_line_and_the_nearest_name(params, right, wrong, message):
    text = params.read_text().replace(right, wrong)
    params.write_text(text)
    with pytest.raises(RecmillError) as error:
        checked()
    line = text[: text.index(wrong)].count("\n") + 1
    assert str(error.value).startswith(f"params.yaml:{line}: ")
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("variants.fm-gcn.settings.factor=8", "did you mean 'factors'"),
        ("variants.fm-gcn.settings.context=[hour]", "unknown context field 'hour'"),
        ("variants.fm-gcn.search.dropout={low: 0, high: 2}", "less than 1"),
        ("variants.fm-gcn.search.factors={low: 8}", "either `low` and `high`"),
        (
            "variants.f={model: fm, trials: 2, search: {context: {choices: [[hour]]}}}",
            "unknown context field 'hour'",
        ),
        ("data.columns.item=user_id:token", "the user's column already"),
        ("training.threads=0", "threads: give auto, or a whole number from 1$"),
        ("variants.p={model: popularity, settings: {half_life: 7}, trials: 3}", "nothing left"),
        ("variants.b.model=buy-again", "buy-again needs `repeats` to be true"),
        ("variants.b.model=blend", "a blend has a section of its own"),
        ("blend.retrievers=[eaze]", "unknown variant 'eaze'; did you mean 'ease'"),
        ("blend.settings.leafs=3", "blend.settings.leafs: unknown key 'leafs'; did you mean"),
        ("data.columns.time=null", "leave-one-out needs"),
        ("data.events=../log.csv", "under data/"),
        ("data.events=hdfs://lake/logs", "only `engine: spark` reads a URI"),
        ("spark.master=locl", "give local"),
        ("split.kind=given", "needs `data.test_events`"),
        ("gate.floors.hr_at_7=0.1", "add 7 to `evaluation.k`"),
        ("gate.metric=rmse", "rmse is no metric of `task: rank`"),
        ("gate.floors.rmse_at_10=1", "unknown metric 'rmse_at_10'"),
        ("evaluation.folds=5", "folds: needs `task: rate`"),
        ("evaluation.negatives=0", "needs 1 or more"),
        ("task=rate", "variants.sasrec: sasrec predicts no ratings; use one of random, "),
        ("variants.s={model: surprise, settings: {algorithm: KNNBasic}}", "mean 'knn-basic'"),
        ("variants.s={model: surprise, settings: {options: {n_factor: 2}}}", "mean 'n_factors'"),
        ("training.seed", "KEY=VALUE"),
        ("name.first=x", "not a section"),
        ("name=[", "not valid YAML"),
    ],
)
def test_a_refused_assignment_leaves_the_file_alone(params, assignment, message):
    before = params.read_text()
    with pytest.raises(RecmillError, match=message):
        checked(["training.seed=5", assignment])
    assert params.read_text() == before


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("variants.als.model=als", "als predicts no ratings; use als-rating"),
        ("variants.s={model: surprise, settings: {negatives: 1}}", "surprise predicts no ratings"),
        ("data.columns.rating=null", "task: rate needs `data.columns.rating`"),
        ("data.min_rating=3", "see `evaluation.liked`"),
        ("blend.retrievers=[als]", "a blend predicts no ratings"),
        ("gate.metric=ndcg_at_10", "no metric of `task: rate`; rmse is one"),
        ("gate.floors.liked_at_3=0.5", "add 3 to `evaluation.k`"),
        ("evaluation.folds=1", "2 or more"),
    ],
)
def test_what_only_ranks_is_refused_for_ratings(params, assignment, message):
    shutil.copy(ROOT / "examples/ml-1m-ratings.yaml", params)
    with pytest.raises(RecmillError, match=message):
        checked([assignment])


def test_dvc_reads_an_assigned_value_with_yaml_indicators(params):
    checked(["source={events: {location: /exports/10:30/a?.csv}}"])
    assert load_yaml("params.yaml")["source"]["events"]["location"] == "/exports/10:30/a?.csv"


def test_an_assignment_changes_its_line_and_no_other(params):
    before = params.read_text()
    assert checked(["training.device=cpu"]).training.device == "cpu"
    assert params.read_text() == before.replace("device: auto", "device: cpu")
