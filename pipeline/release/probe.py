"""Reading a registered model's alias and tags without importing MLflow."""

import os
from dataclasses import dataclass
from pathlib import Path

from pipeline.errors import MachineError
from pipeline.release.local_state import open_database

TIMEOUT_SECONDS = 5

_ALIAS_QUERY = "SELECT alias, version FROM registered_model_aliases WHERE name = ?"
_TAG_QUERY = "SELECT key, value FROM registered_model_tags WHERE name = ?"


@dataclass(frozen=True)
class RegisteredModel:
    aliases: dict[str, str]
    tags: dict[str, str]

    @property
    def champion(self) -> str | None:
        return self.aliases.get("champion")

    def list_tags(self, prefix: str) -> list[str]:
        """Return the values, in the order of their keys."""
        return [self.tags[key] for key in sorted(self.tags) if key.startswith(prefix)]


def read_from_database(root: Path, name: str) -> RegisteredModel:
    with open_database(root) as database:
        aliases = {alias: str(version) for alias, version in database.execute(_ALIAS_QUERY, [name])}
        return RegisteredModel(aliases, dict(database.execute(_TAG_QUERY, [name])))


def read_from_server(uri: str, name: str) -> RegisteredModel | None:
    """Return None if MLflow's client is needed, as for a database URI or a client certificate."""
    if not uri.startswith(("http://", "https://")):
        return None
    import requests

    username, password, token = (
        os.environ.get(f"MLFLOW_TRACKING_{suffix}") for suffix in ("USERNAME", "PASSWORD", "TOKEN")
    )
    auth = None
    if username and password:
        auth = requests.auth.HTTPBasicAuth(username.encode(), password.encode())
    try:
        response = requests.get(
            f"{uri.rstrip('/')}/api/2.0/mlflow/registered-models/get",
            params={"name": name},
            auth=auth,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=TIMEOUT_SECONDS,
        )
        model = response.json()["registered_model"]
    except requests.exceptions.SSLError, requests.JSONDecodeError, KeyError:
        return None
    except requests.RequestException as error:  # Its text may include a password.
        raise MachineError(f"MLflow's server did not respond ({type(error).__name__})") from None
    return RegisteredModel(
        aliases={entry["alias"]: entry["version"] for entry in model.get("aliases", ())},
        tags={entry["key"]: entry["value"] for entry in model.get("tags", ())},
    )
