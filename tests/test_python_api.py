import json
import subprocess
import sys

import pandas as pd
import pytest

import pipeline
from pipeline.cores import usable_cores
from pipeline.export import LISTS, write_blocks

HEAVY = {"bentoml", "dvc", "great_expectations", "mlflow", "optuna", "prefect", "torch"}


def imported_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


@pytest.fixture
def folder(log, tmp_path):
    pipeline.fit(log, "ease").save(tmp_path / "model")
    return tmp_path / "model"


def test_fitting_and_serving_import_only_what_they_use(log, tmp_path):
    pipeline.fit(log, "fm-gcn", epochs=1).save(tmp_path / "fm")
    assert not HEAVY & imported_by(f"""
import pandas, pipeline, pipeline.params
pipeline.fit(pandas.DataFrame(dict(user=[1], item=[1])), "ease")
pipeline.params.Variant(model="fm-gat")
assert pipeline.load({str(tmp_path / "fm")!r}).recommend("u0").source == "fm-gcn"
""")


def test_the_command_starts_without_numpy():
    assert not {"numpy", "pydantic"} & imported_by("import pipeline.cli.main")


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("itemknn", {}, "did you mean 'item-knn'"),
        ("item-knn", {"neighbours": 5}, "did you mean 'neighbors'"),
        ("ease", {"l2": -1}, "l2: Input should be greater than 0"),
        ("fm-gat", {"heads": 3}, "3 heads do not divide 64 factors"),
        ("ease", {"min_item_events": 999}, "leave none of the 1,800 events"),
    ],
)
def test_bad_settings_get_their_cause(log, name, settings, message):
    with pytest.raises(pipeline.RecmillError, match=message):
        pipeline.fit(log, name, **settings)


@pytest.mark.parametrize("request_", [{"k": 0}, {"k": 2.5}, {"history": "i1"}, {"exclude": 7}])
def test_a_bad_request_names_its_argument(folder, request_):
    with pytest.raises(pipeline.RecmillError, match=f"`{next(iter(request_))}`"):
        pipeline.load(folder).recommend("u0", **request_)


@pytest.mark.parametrize("name", ["model.json", "weights.safetensors", "items.parquet"])
def test_a_truncated_model_is_refused(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-20])
    with pytest.raises(pipeline.RecmillError, match=f"{name} is .*truncated"):
        pipeline.load(folder)


def test_a_newer_format_is_refused(folder):
    (folder / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(pipeline.RecmillError, match="upgrade recmill"):
        pipeline.load(folder)


def test_saving_replaces_a_model_and_nothing_else(log, folder):
    pipeline.fit(log, "popularity").save(folder)
    assert pipeline.load(folder).recommend("u0").source == "popularity"
    (folder / ".notes").write_text("mine")
    with pytest.raises(pipeline.RecmillError, match="something other than a model"):
        pipeline.fit(log, "ease").save(folder)
    assert (folder / ".notes").read_text() == "mine"


def test_exported_ids_are_no_formulas_in_csv_and_exact_in_parquet(tmp_path):
    block = pd.DataFrame({"user": ["=1+1", "-1"], "item": ["007", "@x"], "rank": 1, "score": -0.5})
    assert write_blocks([block, block], LISTS, tmp_path / "lists.csv") == 4
    rows = ["'=1+1,007,1,-0.5", "-1,'@x,1,-0.5"]
    assert (tmp_path / "lists.csv").read_text().split() == ["user,item,rank,score", *rows, *rows]
    write_blocks([block], LISTS, tmp_path / "lists.parquet")
    assert pd.read_parquet(tmp_path / "lists.parquet")["user"].tolist() == ["=1+1", "-1"]


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "200000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "150000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_cores_follow_a_containers_quota(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert usable_cores(tmp_path) == cores
