import shutil

import psutil
import pytest

from tests.dag.project import at_work, wait_until
from tests.dag.results import get_changed_stages


@pytest.mark.slow
def test_kill_9_in_every_stage_is_mended_by_running_again(fresh, original):
    # Where a stage keeps state outside DVC, it is killed once it has begun to write that.
    moments = {
        "ingest": "*",
        "validate": "*",
        "split": "*",
        "negatives": "*",
        "tune ease": ".recmill/studies/*.jsonl",
        "train ease": "*",
        "evaluate ease": "*",
        "select": "*",
        "report": ".recmill/mlflow/.partial-*/new/mlflow.db",
        "gate": ".recmill/mlflow/artifacts/shop/*/artifacts/model",
        "package": ".recmill/bentoml/*",
    }
    for stage, begun in moments.items():
        with fresh.started("recmill", "run") as run:
            wait_until(lambda: at_work(run, stage) and any(fresh.folder.glob(begun)), run)  # noqa: B023

    assert "the champion is version 1" in fresh.run("recmill", "run")
    ours, clean = fresh.outputs(), original.outputs()
    assert {name for name in ours | clean if ours.get(name) != clean.get(name)} <= {
        "reports/gate.json"
    }
    assert fresh.versions() == 1
    assert [run.info.run_name for run in fresh.runs()].count("ease") == 1
    assert fresh.json(".recmill/bento.json") == original.json(".recmill/bento.json")


@pytest.mark.slow
def test_a_second_run_waits_or_is_refused(project):
    with project.started("recmill", "run", "--set", "variants.fm.settings.factors=2") as first:
        wait_until(lambda: at_work(first, "tune fm"), first)
        project.run("dvc", "repro", fails=True)
        second = project.run("recmill", "run")
        assert first.wait(timeout=60) == 0
    assert "Waiting for another run" in second
    assert get_changed_stages(project) == {}

    project.set("variants.fm.settings.factors", 3)
    with project.started("dvc", "repro") as first:
        wait_until(lambda: at_work(first, "train fm"), first)
        assert "another run" in project.run("recmill", "run", fails=True)
        assert first.wait(timeout=120) == 0


def test_a_lock_file_that_was_cut_short_is_rebuilt_from_the_cache(project):
    whole = (project / "dvc.lock").read_text()
    (project / "dvc.lock").write_text(whole[: whole.index("md5:", whole.index("  select:")) + 2])
    output = project.run("recmill", "run")
    assert "damaged dvc.lock" in output
    assert list(get_changed_stages(project).values()).count("restored") == 13
    assert project.versions() == 1


@pytest.mark.slow
@pytest.mark.parametrize("command", ["dvc repro train@ease", "recmill run --no-release"])
def test_run_recomputes_a_model_whose_cache_object_is_corrupt(project, command):
    weights = project / "artifacts/variants/ease/model/weights.safetensors"
    expected = weights.read_bytes()
    [cached] = [
        path
        for path in project.folder.glob(".dvc/cache/files/*/*/*")
        if path.read_bytes() == expected
    ]
    cached.chmod(0o644)
    cached.write_bytes(expected[:-4] + b"oops")
    cached.chmod(0o444)
    shutil.rmtree(weights.parent)
    project.run(*command.split())
    assert weights.read_bytes() == cached.read_bytes() == expected


def test_an_edit_during_a_stage_is_not_cached_with_the_old_result(project):
    project.set("variants.fm.settings.epochs", 60)
    project.set("training.patience", 60)
    with project.started("dvc", "repro", "train@fm") as run:
        assert any(line.startswith("epoch 1,") for line in run.stdout)
        psutil.Process(run.pid).children()[0].suspend()
        project.set("training.seed", 1)
        project.append("pipeline/models/fm.py", "# edited\n")
        psutil.Process(run.pid).children()[0].resume()
        output = run.communicate(timeout=60)[0]
    assert run.returncode
    assert "`training` in params.yaml and the code of fm changed during the run" in output
