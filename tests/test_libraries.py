from importlib.util import find_spec

import pytest

from pipeline.imports import find_library_versions, model_fingerprint
from pipeline.libraries import read_installed_versions
from pipeline.models.registry import MODELS
from pipeline.stages.code import SHIPPED, STAGES, stage_fingerprint
from tests.dag.results import install_fake_version

CHECKED_STAGES = ("ingest", "validate", "split", "tune", "train", "evaluate", "blend")
CHECKED_MODELS = ("popularity", "item-knn", "fm", "fm-gcn", "svr", "surprise")


def get_fingerprints():
    read_installed_versions.cache_clear()
    stages = {name: stage_fingerprint(name) for name in CHECKED_STAGES}
    return stages | {name: model_fingerprint(name) for name in CHECKED_MODELS}


@pytest.mark.skipif("os.path.exists('/dev/nvidiactl')", reason="with a GPU, scoring uses torch")
@pytest.mark.parametrize(
    ("distribution", "expected"),
    [
        ("torch", {"fm", "fm-gcn"}),
        ("torch_geometric", {"fm-gcn"}),
        ("lightgbm", {"blend"}),
        ("scikit_learn", {"svr"}),
        ("scikit_surprise", {"surprise"}),
        ("great_expectations", {"validate"}),
        ("python_calamine", {"ingest"}),
        ("pyspark", set()),
        ("prefect", set()),
    ],
)
def test_fingerprint_changes_only_where_a_library_is_used(distribution, expected, tmp_path):
    before = get_fingerprints()
    install_fake_version(tmp_path, distribution, {})
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        after = get_fingerprints()
    read_installed_versions.cache_clear()
    assert {name for name in before if before[name] != after[name]} == expected


def test_find_library_versions_knows_each_installed_distribution():
    modules = [f"pipeline.stages.{name}" for name in (*STAGES, *SHIPPED)]
    modules += [path.partition(":")[0] for path in MODELS.values()]
    versions = find_library_versions(*modules)
    assert "numpy" in versions
    assert [name for name in versions if versions[name] is None and find_spec(name)] == []
