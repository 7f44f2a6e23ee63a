"""Throwaway projects, and timed commands in them."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from pipeline.onboarding.scaffold import write_template

ROOT = Path(__file__).parents[1]


def new_project(folder: Path, params: Path = ROOT / "params.yaml") -> Path:
    write_template(folder)
    shutil.copy(params, folder / "params.yaml")
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    return folder


def environment() -> dict[str, str]:
    """This Python's commands, and no setting that would send results outside the project."""
    tools = ("MLFLOW_", "BENTOML_", "PREFECT_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(tools)}
    return kept | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def measured(folder: Path, *command: str) -> tuple[float, float]:
    """Seconds of wall time, and the peak gigabytes of the largest process that it starts."""
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, env=environment(), stdout=subprocess.DEVNULL) as run:
        _, status, usage = os.wait4(run.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def serving(folder: Path, *command: str) -> Iterator[str]:
    """The address of the server that this starts, once it is ready."""
    port, quiet = free_port(), subprocess.DEVNULL
    settings = {"BENTOML_DO_NOT_TRACK": "true", "BENTOML_HOME": str(folder / ".recmill/bentoml")}
    with subprocess.Popen(
        [*command, "--port", str(port)],
        cwd=folder,
        env=environment() | settings,
        stdout=quiet,
        stderr=quiet,
    ) as server:
        try:
            with httpx.Client(transport=httpx.HTTPTransport(retries=8), timeout=60) as client:
                client.get(f"http://127.0.0.1:{port}/readyz").raise_for_status()
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def timed(folder: Path, *command: str) -> float:
    return measured(folder, *command)[0]


def verdict(targets: dict[str, bool]) -> int:
    """Print each target, and give the exit status."""
    for target, met in targets.items():
        print("met   " if met else "MISSED", target, flush=True)
    return int(not all(targets.values()))
