"""A project's folder: where its state lives, and the environment that its tools run in."""

import atexit
import gc
import os
import re
import sys
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pipeline.errors import RecmillError
from pipeline.files import digest
from pipeline.serving_files import CHAMPION

PARAMS = Path("params.yaml")
DATA = Path("data")
ARTIFACTS = Path("artifacts")
REPORTS = Path("reports")
STATE = Path(".recmill")

# The version of the project's files. `pipeline/upgrading/` has a migration to each one.
FORMAT_FILE = Path(".recmill-format")
FORMAT_VERSION = 2

SELECTION = ARTIFACTS / "selection.json"
DECISION = REPORTS / "gate.json"
REGISTERED = STATE / "registered.json"
BENTO = STATE / "bento.json"
ACCEPTED = STATE / "accepted.json"
# The state of each stage in the last `run`, `flow` or `tune`, if that succeeded.
LAST_RUN = STATE / "last-run.json"
MLFLOW_DATABASE = STATE / "mlflow" / "mlflow.db"

# Set for the stages of a run that was given `--accept-data`. It decides no output's content.
ACCEPT_DATA = "RECMILL_ACCEPT_DATA"
# Touched by such a run.
ACCEPT_MARKER = STATE / "accept"

_NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "DVC_NO_ANALYTICS": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "BENTOML_DO_NOT_TRACK": "true",
    "GX_ANALYTICS_ENABLED": "false",
}


def root_of(place: Path = Path()) -> Path:
    here = place.resolve()
    root = next((folder for folder in (here, *here.parents) if (folder / PARAMS).is_file()), None)
    if root is None:
        raise RecmillError(f"{here} is not in a recmill project: no {PARAMS} here or above")
    return root


def section(name: str, place: Path = Path()) -> Any:
    """One key of `params.yaml`, for a command that must work although the rest is being edited."""
    from ruamel.yaml import YAML, YAMLError

    try:
        return YAML(typ="safe").load(root_of(place) / PARAMS).get(name) or {}
    except (AttributeError, YAMLError) as error:
        raise RecmillError(f"{PARAMS} is not valid YAML: {error}") from None


def read_format_version() -> int:
    """Return the format of the project in the working directory. A newer format is refused."""
    if not FORMAT_FILE.exists():
        return 1
    text = FORMAT_FILE.read_text(encoding="utf-8-sig", errors="replace").strip()
    if not re.fullmatch("[1-9][0-9]{0,8}", text):
        raise RecmillError(f"{FORMAT_FILE} must hold a format version, not {text[:40]!r}")
    if int(text) > FORMAT_VERSION:
        raise RecmillError(
            f"the project has format {text}, and this recmill supports formats up to "
            f"{FORMAT_VERSION}; install a newer recmill"
        )
    return int(text)


def champion_of(place: Path = Path()) -> Path:
    if not (folder := root_of(place) / CHAMPION).exists():
        raise RecmillError("this project has no champion yet; `recmill run` makes one")
    return folder


def list_accept_markers(rule_path: Path) -> list[Path]:
    """Touching either file accepts the current content of `rule_path`, even if it lost rows."""
    # The first is hidden, so that a source directory's reader does not take it for data.
    return [rule_path.parent / f".{rule_path.name}.accept", ACCEPT_MARKER]


def require_runs() -> None:
    if not (os.environ.get("MLFLOW_TRACKING_URI") or MLFLOW_DATABASE.exists()):
        raise RecmillError("this project has no runs yet; `recmill run` logs them")


def enter(root: Path | None = None) -> None:
    """Move to the project around the working directory. Call this before importing any tool."""
    os.chdir(root := root or root_of())
    read_format_version()
    homes = {"BENTOML_HOME": root / STATE / "bentoml", "PREFECT_HOME": root / STATE / "prefect"}
    for name, value in (_NO_TELEMETRY | homes).items():
        os.environ.setdefault(name, str(value))
    # Prefect puts its home into a URL unquoted, and SQLAlchemy percent-decodes that.
    prefect_database = Path(os.environ["PREFECT_HOME"], "prefect.db").expanduser()
    has_database_setting = any(
        re.match(r"PREFECT_\w+_DATABASE_(CONNECTION_URL|DRIVER)", name) for name in os.environ
    )
    if re.search("[%?]", str(prefect_database)) and not has_database_setting:
        url = f"sqlite+aiosqlite:///{quote(str(prefect_database))}"
        os.environ["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = url
    (root / STATE).mkdir(exist_ok=True)
    # DVC looks `python` up on the PATH, where an environment that was never activated is not.
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    # Collecting while the tools load, and again at exit, would take a third of a short stage.
    gc.set_threshold(200_000)
    atexit.register(_skip_final_collection)


def _skip_final_collection() -> None:
    # Triton, which torch-geometric loads, would print each uncollected object as a leak.
    if "triton" not in sys.modules:
        gc.freeze()


def bento_folder(tag: str) -> Path:
    return Path(os.environ["BENTOML_HOME"], "bentos", *tag.split(":"))


def registry_id() -> str:
    """Changes when MLflow's store is redirected or lost. Hashed, as a URI may hold a password."""
    return digest(os.environ.get("MLFLOW_TRACKING_URI") or MLFLOW_DATABASE.exists())
