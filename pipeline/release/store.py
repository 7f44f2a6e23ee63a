"""Opening the project's MLflow store, or the one that `MLFLOW_TRACKING_URI` names."""

import logging
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from mlflow import MlflowClient
from mlflow.entities.model_registry import RegisteredModel
from mlflow.exceptions import MlflowException
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from sqlalchemy.exc import DBAPIError

from pipeline.errors import MachineError, RecmillError
from pipeline.files import replacing
from pipeline.locks import exclusive
from pipeline.project import MLFLOW_DATABASE
from pipeline.release.local_state import open_database, translate_sqlite_error

_ARTIFACTS = MLFLOW_DATABASE.with_name("artifacts")
_LOCATION_COLUMNS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]


@dataclass(frozen=True)
class Store:
    """`name` is that of both the experiment and the registered model."""

    client: MlflowClient
    name: str
    experiment_id: str

    def registered_model(self) -> RegisteredModel | None:
        return next(iter(self.client.search_registered_models(f"name = '{self.name}'")), None)


@contextmanager
def opened(name: str) -> Iterator[Store]:
    """One process at a time, since MLflow's look-then-create steps race."""
    with connected() as client, exclusive("mlflow"):
        experiment = client.get_experiment_by_name(name)
        if experiment is None:
            own = client.tracking_uri == _uri(MLFLOW_DATABASE)
            location = f"{_ARTIFACTS.resolve().as_uri()}/{name}" if own else None
            with ignore_existing():
                client.create_experiment(name, location)
            experiment = client.get_experiment_by_name(name)
            assert experiment is not None
        elif experiment.lifecycle_stage != "active":
            client.restore_experiment(experiment.experiment_id)
        yield Store(client, name, experiment.experiment_id)


@contextmanager
def open_existing(name: str) -> Iterator[Store]:
    """Like `opened`, but it creates no experiment, so it cannot start runs."""
    with connected() as client, exclusive("mlflow"):
        yield Store(client, name, experiment_id="")


@contextmanager
def ignore_existing() -> Iterator[None]:
    """Another project on the same registry may create an entity first."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise


@contextmanager
def connected() -> Iterator[MlflowClient]:
    # By default, a server that is down is tried for four minutes.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
    try:
        uri = tracking_uri()
        # Not `mlflow.set_tracking_uri`, which would export it as though the user had set it.
        yield MlflowClient(uri, os.environ.get("MLFLOW_REGISTRY_URI", uri))
    except (MlflowException, DBAPIError) as error:
        raise _translate_error(error) from None


def _translate_error(error: Exception) -> RecmillError:
    cause: BaseException | None = error
    while cause and not isinstance(cause, sqlite3.Error):
        cause = cause.__cause__
    if isinstance(cause, sqlite3.Error):
        is_shared = os.environ.get("MLFLOW_TRACKING_URI")
        name = "the database at MLFLOW_TRACKING_URI" if is_shared else str(MLFLOW_DATABASE)
        return translate_sqlite_error(cause, name)
    without_password = re.sub(r"//[^/\s]*@", "//", " ".join(str(error).split()))
    return MachineError(f"MLflow failed: {without_password}")


def tracking_uri() -> str:
    # At ERROR, it logs a traceback for each database error that it also raises.
    logging.getLogger("mlflow").setLevel(logging.CRITICAL)
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    if elsewhere := os.environ.get("MLFLOW_TRACKING_URI"):
        return elsewhere
    with exclusive("mlflow-database"):
        if not MLFLOW_DATABASE.exists():
            # Made aside: a database whose migrations were cut short never opens again.
            with replacing(MLFLOW_DATABASE) as draft:
                SqlAlchemyStore(_uri(draft), _ARTIFACTS.resolve().as_uri()).engine.dispose()
        _follow_move()
    return _uri(MLFLOW_DATABASE)


def _uri(database: Path) -> str:
    # SQLAlchemy percent-decodes the path.
    return f"sqlite:///{quote(str(database.resolve()))}"


def _follow_move() -> None:
    """MLflow stores absolute locations. Point them at this project, wherever it is now."""
    now = _ARTIFACTS.resolve().as_uri()
    with open_database() as database:
        query = "SELECT artifact_location FROM experiments WHERE experiment_id = 0"
        before = database.execute(query).fetchone()[0].removesuffix("/0")
        for table, column in _LOCATION_COLUMNS if before != now else ():
            database.execute(
                f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (before, now)
            )
