"""Publishing the project's rules in the registry, for MLflow models and for `serve --follow`."""

import tempfile
from pathlib import Path

import mlflow
import pandas as pd
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from pipeline.answering.snapshot import Snapshot, make_snapshot
from pipeline.deployed import withholding
from pipeline.files import digest, read_json, write_json
from pipeline.release.store import Store
from pipeline.saved import ITEMS
from pipeline.serving_files import RULES_SNAPSHOT

# Of the registered model: "VERSION HASH", for the snapshot that was published last.
_TAG = "rules"


def take_snapshot(model_directory: Path) -> Snapshot:
    """Read the project's rule files, and check them against that model's catalog."""
    catalog = pd.Index(pd.read_parquet(model_directory / ITEMS, columns=["id"])["id"])
    return make_snapshot(withholding(Path()), catalog)


def publish_snapshot(store: Store, version: str, snapshot: Snapshot) -> None:
    """Replace the snapshot in the version's MLflow model. Its weights and code do not change."""
    source = store.client.get_model_version_download_uri(store.name, version)
    with tempfile.TemporaryDirectory() as directory:
        write_json(path := Path(directory, RULES_SNAPSHOT.name), snapshot)
        get_artifact_repository(source).log_artifact(str(path), str(RULES_SNAPSHOT.parent))
    store.client.set_registered_model_tag(store.name, _TAG, f"{version} {digest(snapshot)}")


def download_snapshot(store: Store) -> None:
    """Update the working directory's snapshot to the one that was published last."""
    model = store.registered_model()
    if not model or _TAG not in model.tags:
        # The service follows this file only if it exists at startup.
        if not RULES_SNAPSHOT.exists():
            write_json(RULES_SNAPSHOT, {})
        return
    version, published_hash = model.tags[_TAG].split()
    if RULES_SNAPSHOT.exists() and digest(read_json(RULES_SNAPSHOT)) == published_hash:
        return
    source = store.client.get_model_version_download_uri(store.name, version)
    with tempfile.TemporaryDirectory() as directory:
        path = mlflow.artifacts.download_artifacts(f"{source}/{RULES_SNAPSHOT}", dst_path=directory)
        write_json(RULES_SNAPSHOT, read_json(Path(path)))
