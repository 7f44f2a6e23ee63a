"""Pushing a scheduled run's data and results to the project's own DVC remote."""

import subprocess
import sys
from collections.abc import Callable

from dvc.config import Config

from pipeline.errors import RecmillError


def push_to_project_remote(on_message: Callable[[str], None]) -> None:
    """A default remote of the user's or the system's DVC configuration is not the project's."""
    config = Config(".dvc")
    names = [config.read(level)["core"].get("remote") for level in ("local", "repo")]
    if (name := next(filter(None, names), None)) is None:
        on_message("Nothing was pushed: the project has no default DVC remote.")
        return
    # The remote's URL may hold a secret, so only its name is logged.
    on_message(f"Pushing data/ and the results to the DVC remote {name!r}.")
    command = [sys.executable, "-m", "dvc", "push", f"--remote={name}"]
    result = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if result.returncode:
        raise RecmillError(f"dvc push to the remote {name!r} failed:\n{result.stderr.strip()}")
    on_message(f"DVC remote {name!r}: {' '.join(result.stdout.split())}")
