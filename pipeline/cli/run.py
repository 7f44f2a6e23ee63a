"""Commands that run the DAG."""

import os
from typing import Annotated, Literal

import typer

from pipeline import project
from pipeline.errors import RecmillError, unknown

Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Write a setting to params.yaml first."),
]
AcceptData = Annotated[
    bool,
    typer.Option("--accept-data", help="Accept this export, however it differs from the last."),
]
Engine = Annotated[
    Literal["pandas", "spark"] | None,
    typer.Option(help="Write `engine` to params.yaml first.", show_default=False),
]


def run(
    assignments: Assignments = None,
    engine: Engine = None,
    accept_data: AcceptData = False,
    release: Annotated[bool, typer.Option(help="Go on to the gate and the Bento.")] = True,
) -> None:
    """Run every stage that is out of date, then show the leaderboard and the gate's decision."""
    _enter(accept_data)
    from pipeline.cli.display import watching
    from pipeline.dag import planned

    with watching(release) as watcher, planned(_all(assignments, engine), watcher) as dag:
        dag.run(skipped=() if release else ("gate", "package"))


def tune(
    variants: Annotated[list[str] | None, typer.Argument(help="By default, all.")] = None,
) -> None:
    """Run the DAG up to these variants' studies, as one of the workers that share them."""
    _enter(accept_data=False)
    from pipeline.cli.display import stage_lines
    from pipeline.dag import planned
    from pipeline.upgrading.runner import upgrade_project

    upgrade_project(typer.echo)
    known = list(project.section("variants"))
    for name in set(variants or ()).difference(known):
        raise RecmillError(unknown("variant", name, known))
    with stage_lines() as watcher, planned([], watcher) as dag:
        dag.run(dag.upstream.keys() - dag.leading_to(f"tune@{n}" for n in variants or known))


def flow(
    assignments: Assignments = None, engine: Engine = None, accept_data: AcceptData = False
) -> None:
    """Do the same as `run` under Prefect, with one task for each stage."""
    _enter(accept_data)
    # A failure reaches the terminal as one message; Prefect's own record of it is in its UI.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    # The temporary server's first start builds its database, which can outlast the usual 20 s.
    os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "180")
    from flows.train import run_flow
    from pipeline.cli.display import watching

    with watching() as watcher:
        run_flow(_all(assignments, engine), watcher)


def _all(assignments: list[str] | None, engine: str | None) -> list[str]:
    return [*(assignments or ()), *[f"engine={engine}"] * bool(engine)]


def _enter(accept_data: bool) -> None:
    project.enter()
    os.environ[project.ACCEPT_DATA] = "1" if accept_data else ""
