"""Commands that start a server and become it."""

import os
import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer

import pipeline
from pipeline import project
from pipeline.errors import MachineError, RecmillError
from pipeline.ports import LOOPBACK, require_free
from pipeline.release import following, sync
from pipeline.serving_files import API_KEY, SERVICE

Port = Annotated[int, typer.Option(min=1, max=65535)]


def serve(
    port: Port = 3000,
    host: Annotated[str, typer.Option(help=f"A non-loopback address needs {API_KEY}.")] = LOOPBACK,
    follow: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Serve this model of MLFLOW_TRACKING_URI's registry."),
    ] = None,
) -> None:
    """Serve the champion, with a page at the root, and follow it when it changes."""
    project.enter(Path.cwd() if follow else None)
    if host not in (LOOPBACK, "localhost", "::1") and not os.environ.get(API_KEY):
        raise RecmillError(f"other machines are refused without a key; set {API_KEY} first")
    # What would stop the service is said here, without a traceback.
    if follow:
        _start_following(follow)
    else:
        pipeline.champion()
        following.start_follower()
    _become(["bentoml", "serve", f"{SERVICE}:Service"], host, port)


def ui(
    port: Port = 5000,
    host: Annotated[str, typer.Option(help="Anyone who can reach it gets in.")] = LOOPBACK,
) -> None:
    """Open the project's runs and registry in MLflow's UI."""
    project.enter()
    project.require_runs()
    from pipeline.release.store import tracking_uri

    uri = tracking_uri()
    if uri.startswith(("http://", "https://")):
        raise RecmillError("MLFLOW_TRACKING_URI names a server, which has the UI; open that")
    os.environ["MLFLOW_BACKEND_STORE_URI"] = uri
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    _become(["mlflow", "server", "--workers", "1", "--no-serve-artifacts"], host, port)


def _start_following(name: str) -> None:
    """In a process of its own, which ends with the service, so that the service needs no MLflow."""
    if not os.environ.get("MLFLOW_TRACKING_URI"):
        raise RecmillError("--follow needs the registry's address in MLFLOW_TRACKING_URI")
    from pipeline.strict import plain_name

    try:
        following.catch_up(plain_name(name))
    except MachineError as error:
        if not following.has_copy(name):
            raise
        sync.warn_not_synchronized(error)
    following.start_follower(name)


def _become(command: list[str], host: str, port: int) -> NoReturn:
    require_free(host, port)
    os.execv(sys.executable, [sys.executable, "-m", *command, "--host", host, "--port", str(port)])
