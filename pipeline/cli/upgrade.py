"""The command that migrates a project's files."""

import typer

from pipeline import project


def upgrade() -> None:
    """Migrate the project's files to this release's format, keeping your own edits."""
    project.enter()
    from pipeline.upgrading.runner import upgrade_project

    if not upgrade_project(typer.echo):
        typer.echo(f"The project already has format {project.FORMAT_VERSION}.")
