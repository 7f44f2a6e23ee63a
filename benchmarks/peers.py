"""Install each peer library in its own environment, on a Python that it has wheels for."""

import json
import os
import subprocess
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

from benchmarks.scratch import ROOT

PEERS_DIRECTORY = Path(os.environ.get("RECMILL_PEERS", ROOT / ".peers"))
PYTHON_VARIABLE = "RECMILL_PEER_PYTHON"
DEFAULT_PYTHON = "3.11"

_UV = [sys.executable, "-m", "uv"]


def _pin_to_installed_version(package: str) -> str:
    return f"{package}=={version(package).partition('+')[0]}"


_TORCH = _pin_to_installed_version("torch")
_IMPLICIT = "implicit==0.7.3"
REQUIREMENTS = {
    "implicit": [_IMPLICIT, "pandas"],
    # The same HTTP stack as `recmill serve`: uvloop and httptools speed BentoML up.
    "implicit-service": [
        _IMPLICIT,
        *map(_pin_to_installed_version, ["bentoml", "httptools", "uvloop"]),
    ],
    "RecTools": [_TORCH, "rectools[torch]==0.19.0", "optuna"],
    "LensKit": [_TORCH, "lenskit==2025.8.1"],
    # It fails with newer ones.
    "RecBole": [_TORCH, "recbole==1.2.1", "numpy<2", "pandas<3", "scipy<1.13", "setuptools<80"],
}


def find_base_python() -> str:
    """Return the interpreter that `RECMILL_PEER_PYTHON` names by its version or its path."""
    request = os.environ.get(PYTHON_VARIABLE) or DEFAULT_PYTHON
    command = [*_UV, "python", "find", "--system", "--no-project", request]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(
            f"The peers' Python, {request!r}, was not found. Install Python {DEFAULT_PYTHON}, "
            f"or set {PYTHON_VARIABLE} to an installed version or an interpreter's path."
        )
    return result.stdout.strip()


@cache
def install_peer(name: str) -> Path:
    """Return the Python of the peer's environment, which is created if it is absent or stale."""
    directory = (PEERS_DIRECTORY / name.lower()).absolute()
    python = directory / "bin/python"
    base_python = find_base_python()
    receipt = json.dumps({"python": base_python, "requirements": REQUIREMENTS[name]})
    receipt_path = directory / "installed.json"
    if receipt_path.exists() and receipt_path.read_text() == receipt:
        return python

    print(f"Installing {name} in {directory}", flush=True)
    create = [*_UV, "venv", "--quiet", "--clear", "--seed", "--python", base_python]
    subprocess.run([*create, directory], check=True)
    if _TORCH in REQUIREMENTS[name]:
        # pip takes the build (CPU or CUDA) that this machine is set up for, as in `make setup`.
        subprocess.run([python, "-m", "pip", "install", "--quiet", _TORCH], check=True)
    install = [*_UV, "pip", "install", "--quiet", "--compile-bytecode"]
    subprocess.run([*install, "--python", python, *REQUIREMENTS[name]], check=True)
    receipt_path.write_text(receipt)
    return python
