"""Commands that bring data in: a new project, a look at a log, a public data set."""

import json
import os
import shlex
import tempfile
from contextlib import chdir
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pipeline import project
from pipeline.errors import RecmillError
from pipeline.evaluation.names import Task
from pipeline.onboarding.request import OPTIONS, Request

if TYPE_CHECKING:
    from pipeline.data.log import Log


def _data_option(text: str, metavar: str = "PATH") -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Data")


def _column_option(role: str) -> Any:
    return typer.Option(help=f"The {role}.", metavar="NAME", rich_help_panel=_COLUMNS)


class Mode(StrEnum):
    SNAPSHOT = "snapshot"
    APPEND = "append"


class SplitKind(StrEnum):
    TEMPORAL = "temporal"
    LEAVE_ONE_OUT = "leave-one-out"
    RANDOM = "random"
    GIVEN = "given"


_COLUMNS = "Columns, by name or number, or none; found from the data if not given"
_LOCATION = "A file, folder, glob, zip, http(s) URL or SQLAlchemy URL."
_RELEASES = "https://files.grouplens.org/datasets/movielens"

Text = str | None
Items = Annotated[Text, _data_option("Titles, categories, text and numbers for items.")]
Users = Annotated[Text, _data_option("Categories, text and numbers for users.")]
Test = Annotated[Text, _data_option("The test events, where the split is given.")]
Negatives = Annotated[Text, _data_option("Given test negatives, one user a line.")]
Form = Annotated[Text, _data_option("A named format, such as ml-1m or sequences.", "NAME")]
Files = Annotated[Text, _data_option("Which files of a folder or zip are events.", "PATTERN")]
Query = Annotated[Text, _data_option("The events, if the data is a database.", "SQL")]
ItemsQuery = Annotated[Text, _data_option("The items, from --items or else the data.", "SQL")]
UsersQuery = Annotated[Text, _data_option("The users, from --users or else the data.", "SQL")]
UserColumn = Annotated[Text, _column_option("user's id")]
ItemColumn = Annotated[Text, _column_option("item's id")]
TimeColumn = Annotated[Text, _column_option("event's time")]
PositionColumn = Annotated[Text, _column_option("event's place in its user's history")]
RatingColumn = Annotated[Text, _column_option("rating")]
WeightColumn = Annotated[Text, _column_option("quantity or count")]
BasketColumn = Annotated[Text, _column_option("order's id")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting, such as data.day_first=true."),
]


def init(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", file_okay=False)],
    data: Annotated[Text, _data_option(f"{_LOCATION} Without it, the sample.")] = None,
    items: Items = None,
    users: Users = None,
    test: Test = None,
    negatives: Negatives = None,
    format: Form = None,
    files: Files = None,
    query: Query = None,
    items_query: ItemsQuery = None,
    users_query: UsersQuery = None,
    user_column: UserColumn = None,
    item_column: ItemColumn = None,
    time_column: TimeColumn = None,
    position_column: PositionColumn = None,
    rating_column: RatingColumn = None,
    weight_column: WeightColumn = None,
    basket_column: BasketColumn = None,
    task: Annotated[Task, typer.Option(help="Make lists, or predict ratings.")] = "rank",
    mode: Annotated[Mode | None, typer.Option(help="Whether exports replace or add.")] = None,
    split: Annotated[SplitKind | None, typer.Option(help="Else chosen from the data.")] = None,
    models: Annotated[Text, typer.Option(metavar="A,B", help="Else chosen from the data.")] = None,
    assignments: Assignments = None,
) -> None:
    """Make a project that is ready for `recmill run`, with settings found from the data."""
    from pipeline.cli.display import console, show_facts
    from pipeline.data.sources.environment import ENVIRONMENT_FILE, set_variables
    from pipeline.onboarding.scaffold import create_project

    names = [name.strip() for name in models.split(",")] if models else None
    request = _request(context.params | {"assignments": [f"task={task}", *(assignments or ())]})
    request, variables = _replace_urls(request, folder)
    with set_variables(variables):
        findings = create_project(folder, request, split and split.value, names)
    stored_names = _store_source_state(folder, variables)
    show_facts([(finding.topic, finding.text) for finding in findings])
    if stored_names:
        console.print(
            f"\nURLs are kept out of git, in {folder / ENVIRONMENT_FILE}. A clone of the project "
            f"must set {', '.join(stored_names)}.",
            soft_wrap=True,
        )
    console.print(
        f"\nThese are written in {folder / project.PARAMS}. Next:\n"
        f"  cd {shlex.quote(str(folder))}\n  recmill run",
        soft_wrap=True,
    )


def explore(
    context: typer.Context,
    data: Annotated[
        Text, typer.Argument(metavar="[PATH]", help=f"{_LOCATION} Else the project's.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    out: Annotated[Path | None, typer.Option(dir_okay=False, help="The HTML page.")] = None,
    items: Items = None,
    users: Users = None,
    test: Test = None,
    format: Form = None,
    files: Files = None,
    query: Query = None,
    user_column: UserColumn = None,
    item_column: ItemColumn = None,
    time_column: TimeColumn = None,
    position_column: PositionColumn = None,
    rating_column: RatingColumn = None,
    weight_column: WeightColumn = None,
    basket_column: BasketColumn = None,
    assignments: Assignments = None,
) -> None:
    """Count a log's events, users and items, and draw its histograms on a page."""
    from pipeline.cli.display import console, show_facts
    from pipeline.files import write_text
    from pipeline.onboarding.explore import Exploration

    page, request = out and out.resolve(), _request(context.params)
    if data is None and request != Request({}):
        raise RecmillError("options that describe data need a PATH; a project has params.yaml")
    found = Exploration.of(_log_at(request) if data else _projects_log())
    if not (page or as_json):
        page = Path("recmill-explore.html" if data else project.REPORTS / "explore.html").resolve()
    if page:
        write_text(page, found.as_html())
    if as_json:
        typer.echo(json.dumps(found.figures, indent=2))
    else:
        show_facts(list(found.lines().items()))
        console.print(f"\nHistograms: {page}", soft_wrap=True)


def fetch(
    name: Annotated[str, typer.Argument(help="Such as ml-100k, ml-1m, ml-latest-small or ml-25m.")],
    to: Annotated[Path, typer.Option(file_okay=False, help="The folder for the zip.")] = Path(),
    mirror: Annotated[str, typer.Option(metavar="URL", help="Where the zips are.")] = _RELEASES,
) -> None:
    """Download a MovieLens release from GroupLens, and check its checksum."""
    from pipeline.cli.display import console, downloading
    from pipeline.data.sources.releases import CREDIT, fetch_release

    with downloading(name) as on_progress:
        archive = fetch_release(name, to, mirror, on_progress)
    command = f"recmill init {name} --data {shlex.quote(str(archive))}"
    console.print(
        f"{CREDIT}\n\n{archive} has the right checksum. Next:\n  {command}", soft_wrap=True
    )


def _request(arguments: dict[str, Any]) -> Request:
    given = {name: value for name, value in arguments.items() if value is not None}
    queries = {key: given[f"{key}_query"] for key in ("items", "users") if f"{key}_query" in given}
    given = dict.fromkeys(queries, given.get("data")) | given
    locations = {key: _absolute(given[name]) for key, name in OPTIONS.items() if given.get(name)}
    return Request(
        locations,
        given.get("format"),
        {name: str(given[name]) for name in ("query", "files", "mode") if name in given},
        queries,
        {name[: -len("_column")]: given[name] for name in given if name.endswith("_column")},
        list(given.get("assignments", ())),
    )


def _absolute(location: str) -> str:
    from pipeline.data.sources.settings import is_sqlite_url, parse_variable_name
    from pipeline.data.sources.sqlite import format_sqlite_url, parse_sqlite_url

    if is_sqlite_url(location):
        return format_sqlite_url(*parse_sqlite_url(location))
    if "://" in location or parse_variable_name(location):
        return location.strip()
    return os.path.abspath(os.path.expanduser(location))


def _replace_urls(request: Request, root: Path) -> tuple[Request, dict[str, str]]:
    """Return `request` with variables in place of its URLs, so no setting or message has them."""
    from pipeline.data.sources.environment import replace_urls

    request.parse_sources()
    locations, variables = replace_urls(request.locations, root)
    return replace(request, locations=locations), variables


def _store_source_state(root: Path, variables: dict[str, str]) -> list[str]:
    """Write a new project's URLs and pending files. Return the names of the URLs' variables."""
    from pipeline import params
    from pipeline.data.sources.environment import move_source_urls, write_variables
    from pipeline.data.sources.store import record_initial_files
    from pipeline.data.validation.endings import check_endings, profile_endings
    from pipeline.files import write_text

    write_variables(root, variables)
    with chdir(root):
        document = params.loaded(project.PARAMS)
        if assigned_names := move_source_urls(document):  # `--set` can give a location too.
            write_text(project.PARAMS, params.dumped(document))
        if (settings := params.checked()).source:
            failures = check_endings({}, profile_endings(settings.data)).table
            record_initial_files(settings.source, set(map(Path, failures["file"])))
    return [*variables, *assigned_names]


def _log_at(request: Request) -> Log:
    from pipeline.data.sources.environment import set_variables
    from pipeline.onboarding.scaffold import template_params
    from pipeline.onboarding.survey import Survey
    from pipeline.onboarding.temporary import make_temporary_directory

    with make_temporary_directory(Path(tempfile.gettempdir())) as directory, chdir(directory):
        request, variables = _replace_urls(request, Path())
        with set_variables(variables):
            return Survey(request, template_params()).log


def _projects_log() -> Log:
    from pipeline import locks, params
    from pipeline.data.log import read_log
    from pipeline.data.sources.refresh import refresh_project

    def notice(text: str) -> None:
        typer.echo(text, err=True)

    project.enter()
    with locks.whole_run(lambda: notice("Waiting for a run to finish.")):
        settings = params.checked()
        refresh_project(settings.source, notice)
        return read_log(settings.data)
