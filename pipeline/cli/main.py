"""The commands, gathered, and the one place where errors become messages."""

import sys

import typer

from pipeline.cli import data, files, lists, releases, run, schedule, servers, upgrade
from pipeline.disk import describe_full_disk
from pipeline.errors import EXIT_STATUS, RecmillError
from pipeline.hiding import hidden

app = typer.Typer(
    help="Turn an interaction log into a validated, tuned, gated and served recommender.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    *(data.init, data.explore, data.fetch),
    *(run.run, run.tune, run.flow, schedule.schedule, upgrade.upgrade),
    *(
        lists.recommend,
        lists.similar,
        lists.rank,
        lists.batch,
        lists.search,
        files.export,
        files.predict,
    ),
    *(releases.versions, releases.promote, releases.rollback),
    *(servers.serve, servers.ui),
):
    app.command()(command)


def main() -> None:
    try:
        # LightGBM would load it, and so double the time of a blend's answer.
        with hidden("sklearn"):
            app()
    except Exception as error:
        message = None if isinstance(error, RecmillError) else describe_full_disk(error)
        if message is None and not isinstance(error, (RecmillError, OSError)):
            raise
        print(f"Error: {message or error}", file=sys.stderr)
        sys.exit(EXIT_STATUS)


if __name__ == "__main__":
    main()
