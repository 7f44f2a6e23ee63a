"""Versions in MLflow's model registry, and the `champion` alias."""

import tempfile
from pathlib import Path

import mlflow
import numpy as np

from pipeline.errors import RecmillError
from pipeline.files import write_json
from pipeline.imports import pinned
from pipeline.models.recipe import Recipe
from pipeline.recommender import Recommender
from pipeline.release import rules
from pipeline.release.bundling import bundle_package
from pipeline.release.store import Store, ignore_existing
from pipeline.release.tracking import running
from pipeline.serving_files import RULES_SNAPSHOT
from pipeline.soundness import smoke_test
from pipeline.strict import Strict

CHAMPION = "champion"

PYFUNC = "pipeline.release.pyfunc"
_FOLDER = "recommender"
_NEEDS = (
    "charset-normalizer",
    "mlflow",
    "numpy",
    "pandas",
    "psutil",
    "pyarrow",
    "pydantic",
    "python-calamine",
    "rapidfuzz",
    "safetensors",
    "scipy",
    "threadpoolctl",
)


class Release(Strict):
    """What a version stores about itself. `key` is a hash of everything that made its weights."""

    key: str
    variant: str
    recipe: Recipe
    data_hash: str
    # DVC's hash of the `data/` that it was made from.
    raw_data: str | None
    metric: str
    score: float
    yardstick: str


def champion(store: Store) -> tuple[str, Release] | None:
    """The champion's version number and release."""
    if not (model := store.registered_model()) or CHAMPION not in model.aliases:
        return None
    version = store.client.get_model_version_by_alias(store.name, CHAMPION)
    if "release" not in version.tags:
        raise RecmillError(
            f"the champion of {store.name!r} in MLflow was not made by recmill; "
            "promote one of `recmill versions`, or set another `name` in params.yaml"
        )
    return str(version.version), Release.model_validate_json(version.tags["release"])


def find(store: Store, key: str) -> str | None:
    found = store.client.search_model_versions(f"name = '{store.name}' AND tags.key = '{key}'")
    return str(found[0].version) if found else None


def register(store: Store, recommender: Recommender, release: Release) -> str:
    """Smoke-test the model as it comes back from disk, then add it as a new version."""
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        recommender.save(scratch / _FOLDER)
        saved, fitted = map(smoke_test, (Recommender.load(scratch / _FOLDER), recommender))
        if saved.shape != fitted.shape or not np.allclose(saved, fitted, 1e-4, 1e-5):
            raise RecmillError("the model failed its smoke test: it answers otherwise once saved")
        # The code travels with the model, so that it loads where recmill is not installed.
        package = bundle_package(PYFUNC, scratch / "code")
        write_json(scratch / RULES_SNAPSHOT, rules.take_snapshot(scratch / _FOLDER))
        mlflow.pyfunc.save_model(
            str(scratch / "model"),
            python_model=str(package / "release" / "pyfunc.py"),
            artifacts={_FOLDER: str(scratch / _FOLDER), "rules": str(scratch / RULES_SNAPSHOT)},
            code_paths=[str(package)],
            pip_requirements=pinned([*_NEEDS, *release.recipe.served_with]),
        )
        tags = {"key": release.key, "release": release.model_dump_json()}
        with running(store, f"release of {release.variant}", tags) as run_id:
            store.client.log_artifacts(run_id, str(scratch / "model"), "model")
    with ignore_existing():
        if not store.registered_model():
            store.client.create_registered_model(store.name)
    source = f"{store.client.get_run(run_id).info.artifact_uri}/model"
    return str(store.client.create_model_version(store.name, source, run_id, tags).version)


def rescore(store: Store, version: str, release: Release) -> None:
    """A version that wins again takes the score that it has now."""
    store.client.set_model_version_tag(store.name, version, "release", release.model_dump_json())


def releases(store: Store) -> dict[str, Release]:
    """By version, oldest first."""
    found = store.client.search_model_versions(f"name = '{store.name}'")
    ours = sorted(
        (int(each.version), each.tags["release"]) for each in found if "release" in each.tags
    )
    return {str(version): Release.model_validate_json(tag) for version, tag in ours}


def load(store: Store, version: str) -> Recommender:
    source = store.client.get_model_version_download_uri(store.name, version)
    with tempfile.TemporaryDirectory() as scratch:
        uri = f"{source}/artifacts/{_FOLDER}"
        return Recommender.load(mlflow.artifacts.download_artifacts(uri, dst_path=scratch))
