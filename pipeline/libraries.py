"""The installed versions of the libraries that a module's results depend on."""

import os
import re
import sys
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

# The version omits a label such as +cpu, so that a team's machines share cached results.
_METADATA_NAME = re.compile(r"(?P<name>[^-]+)-(?P<version>[^-+]+).*\.(dist|egg)-info")
_DISTRIBUTIONS = {
    "dateutil": "python_dateutil",
    "dotenv": "python_dotenv",
    "faiss": "faiss_cpu",
    "ruamel": "ruamel_yaml",
    "sklearn": "scikit_learn",
    "surprise": "scikit_surprise",
}
# These decide no stage's output, except PySpark, which the `code` stage hashes under `engine`.
_IGNORED = {"pipeline", "pyspark", "rapidfuzz", "sqlalchemy", *sys.stdlib_module_names}

# Many modules import these paths without running them. Their imports count only for the
# modules listed, and with an empty list for none.
_SCOPES = {
    "data/reading/": ["pipeline.stages.ingest"],
    "models/scorers/blended.py": [],  # The blend model imports LightGBM itself.
    "models/scorers/refitted.py": ["pipeline.models.rating.surprise"],
    "spark/": [],
}
if not Path("/dev/nvidiactl").exists():
    _SCOPES |= {"models/cuda/": [], "models/devices.py": []}


def is_in_scope(relative_path: str, modules: Collection[str]) -> bool:
    """Return whether `modules` depend on the libraries that the file at `relative_path` imports."""
    return all(
        any(module in scope for module in modules)
        for prefix, scope in _SCOPES.items()
        if relative_path.startswith(prefix)
    )


def get_library_versions(import_names: Iterable[str]) -> dict[str, str | None]:
    """Map each third-party name to its version, or to None if it is not installed."""
    return {name: get_version(name) for name in sorted(set(import_names) - _IGNORED)}


def get_version(import_name: str) -> str | None:
    return read_installed_versions().get(_DISTRIBUTIONS.get(import_name, import_name).lower())


@cache
def read_installed_versions() -> dict[str, str]:
    """Parse the metadata directories' names. `importlib.metadata` would add 0.1 s to each stage."""
    versions: dict[str, str] = {}
    for directory in filter(os.path.isdir, sys.path):
        for match in filter(None, map(_METADATA_NAME.fullmatch, sorted(os.listdir(directory)))):
            versions.setdefault(match["name"].lower().replace(".", "_"), match["version"])
    return versions
