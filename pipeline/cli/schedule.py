"""The command that retrains on a schedule."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from pipeline import project
from pipeline.errors import RecmillError

_RETUNE_DAYS = 30


def schedule(
    cron: Annotated[str, typer.Option(metavar="EXPR", help="When to run, such as '0 3 * * *'.")],
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="Such as Europe/Paris.")] = "UTC",
    port: Annotated[
        int, typer.Option(min=1, max=65535, help="Of the Prefect server that it starts.")
    ] = 4200,
    systemd: Annotated[
        bool, typer.Option("--systemd", help="Print a unit for this, and stop.")
    ] = False,
    pool: Annotated[
        str | None, typer.Option(metavar="NAME", help="Leave the runs to this work pool, and stop.")
    ] = None,
) -> None:
    """Refresh the data and run the DAG at these times, until stopped."""
    project.enter()
    from flows import prefect_server, scheduling
    from pipeline.params import checked
    from pipeline.upgrading.runner import upgrade_project

    times = scheduling.timetable(cron, timezone)
    # With --systemd, standard output is the unit file.
    upgrade_project(lambda text: typer.echo(text, err=systemd))
    settings = checked()
    if systemd and pool:
        raise RecmillError("a pool's runs are made by its workers, so there is no unit to print")
    if systemd:
        options = ["--cron", cron, "--timezone", timezone, "--port", str(port)]
        command = [sys.executable, "-m", "pipeline.cli.main", "schedule", *options]
        typer.echo(_unit(settings.name, command, Path.cwd()))
        return
    if "every" not in settings.tune.model_fields_set and settings.data.columns.time:
        checked([f"tune.every={_RETUNE_DAYS}"])
        typer.echo(f"Set tune.every to {_RETUNE_DAYS} days in {project.PARAMS}.")
    if pool:
        scheduling.deploy(settings.name, times, pool)
        worker = shlex.join(["prefect", "worker", "start", "--pool", pool])
        typer.echo(f"Deployed recmill-retrain/{settings.name}. `{worker}` makes its runs.")
        return
    with prefect_server.running(port) as url:
        scheduling.serve(settings.name, times, lambda text: typer.echo(f"{text} Prefect: {url}"))


def _unit(name: str, command: list[str], folder: Path) -> str:
    def literal(text: str) -> str:
        return text.replace("%", "%%")

    def word(text: str) -> str:
        escaped = literal(text).replace("\\", "\\\\").replace('"', '\\"').replace("$", "$$")
        return f'"{escaped}"'

    return f"""\
# Save as ~/.config/systemd/user/recmill-{name}.service, then:
#   systemctl --user enable --now recmill-{name} && loginctl enable-linger
# Put PREFECT_API_URL, passwords and the webhook in the EnvironmentFile.
[Unit]
Description=Retrain the recommender {name}

[Service]
WorkingDirectory={literal(str(folder))}
EnvironmentFile=-{literal(str(folder / project.STATE / "environment"))}
ExecStart={" ".join(map(word, command))}
KillMode=mixed
Restart=always
RestartSec=30

[Install]
WantedBy=default.target"""
