import pytest

from pipeline.imports import PACKAGE, files_used
from tests.dag.results import count_fits, get_changed_stages, install_fake_version

FOLLOWERS = {"blend", "select", "report", "gate"}


def stages_of(variant):
    return {f"{stage}@{variant}" for stage in ("tune", "train", "evaluate")}


def test_a_second_run_changes_nothing(project):
    before, lock = project.outputs(), (project / "dvc.lock").read_text()
    assert project.repro() == set()
    project.run("recmill", "run")
    assert get_changed_stages(project) == {}
    assert project.outputs() == before
    assert (project / "dvc.lock").read_text() == lock
    assert project.versions() == 1


def test_an_edit_reruns_its_variant_and_undoing_it_trains_nothing(project):
    before, params = project.outputs(), (project / "params.yaml").read_text()
    project.set("variants.fm.settings.factors", 2)
    with count_fits(project) as fit_counts:
        assert project.repro() == stages_of("fm") | FOLLOWERS | {"embed"}
    assert fit_counts["train fm"]

    (project / "params.yaml").write_text(params)
    with count_fits(project) as fit_counts:
        project.run("dvc", "repro")
    assert fit_counts == {"code": 0, "embed": 0, "gate": 0}
    after = project.outputs()
    assert {name for name in before if after[name] != before[name]} == {"reports/gate.json"}
    assert project.versions() == 1


def test_editing_a_models_code_reruns_its_variants(project):
    model = project / "pipeline/models/ease.py"
    model.write_text(model.read_text().replace("+= l2", "+= 2 * l2"))
    assert project.repro() == stages_of("ease") | FOLLOWERS | {"package"}
    assert project.champion() == 2


def test_a_model_depends_on_the_code_that_it_imports_lazily_and_no_more():
    def uses(model, name):
        path, files = PACKAGE / "models" / name, files_used(f"pipeline.models.{model}")
        # Otherwise a renamed file would pass every negative check.
        assert path.is_file()
        assert files
        return path in files

    assert uses("fm", "neural/losses.py")
    assert uses("fm_gat", "neural/attention.py")
    assert not uses("fm_gcn", "neural/attention.py")
    assert not uses("ease", "item_knn.py")


@pytest.mark.slow
def test_run_after_a_torch_upgrade_refits_only_the_torch_variant(project, tmp_path):
    install_fake_version(tmp_path / "packages", "torch", project.env)
    project.run("recmill", "run", "--no-release")
    stages = get_changed_stages(project)
    assert {name: state for name, state in stages.items() if "@" in name} == dict.fromkeys(
        stages_of("fm"), "ran"
    )
    assert not stages.keys() & {"ingest", "validate", "split", "negatives"}


def test_a_mistake_in_params_stops_dvc_before_any_work(fresh):
    fresh.set("variants.ease.model", "eaze")
    assert "did you mean 'ease'" in fresh.run("dvc", "repro", fails=True)
    assert not (fresh / "artifacts/events.parquet").exists()
