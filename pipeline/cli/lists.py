"""Commands that ask the champion for lists."""

import json
import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

import pipeline
from pipeline.errors import RecmillError

if TYPE_CHECKING:
    from pipeline.answering.answers import Recommendations
    from pipeline.recommender import Recommender


def _many(text: str, metavar: str = "ID") -> Any:
    return typer.Option(help=f"{text} Repeat it for more.", metavar=metavar, show_default=False)


Many = list[str] | None
Length = Annotated[int, typer.Option("--k", min=1, help="How many items a list holds.")]
User = Annotated[str | None, typer.Option(help="The user's id.", metavar="ID")]
Like = Annotated[Many, _many("A title that they like, as near as you know it.", "TITLE")]
History = Annotated[Many, _many("An item that they have had, oldest first.")]
Genre = Annotated[Many, _many("A genre that they say they like.", "NAME")]
Context = Annotated[Many, _many("The value of a context field.", "FIELD=VALUE")]
Exclude = Annotated[Many, _many("An item to leave out.")]
Allow = Annotated[Many, _many("An item to choose among.")]
Where = Annotated[Many, _many("Such as genre=Comedy, year>=1990 or price<=20.", "CONDITION")]
Diversity = Annotated[float, typer.Option(min=0, max=1, help="From 0 (none) to 1.")]
Explain = Annotated[bool, typer.Option("--explain", help="Show what supports each item.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the answer as the service would.")]

_SHOWN_HISTORY = 5


def recommend(
    titles: Annotated[Many, typer.Argument(hidden=True)] = None,
    user: User = None,
    like: Like = None,
    history: History = None,
    genre: Genre = None,
    context: Context = None,
    k: Length = 10,
    exclude: Exclude = None,
    allow: Allow = None,
    where: Where = None,
    diversity: Diversity = 0,
    explain: Explain = False,
    as_json: AsJson = False,
) -> None:
    """Show the champion's titles for a user, for a visitor who likes some, or for nobody."""
    if titles and not like:
        raise RecmillError(f"what is {titles[0]!r}? Give a title with --like, or an id with --user")
    model, liked = pipeline.champion(), [*(like or ()), *(titles or ())]
    answer = model.recommend(
        user,
        k,
        history=[*(history or ()), *(_found(model, title, as_json) for title in liked)],
        context=dict(map(_assigned, context or ())),
        genres=genre or (),
        exclude=exclude or (),
        allow=allow,
        where=conditions(where),
        diversity=diversity,
        explain=explain,
    )
    if user is not None and not as_json:
        from pipeline.cli.tables import show_history

        show_history(user, model.history(user, _SHOWN_HISTORY))
    _show(model, answer, as_json)


def similar(
    title: Annotated[str, typer.Argument(help="An item's id, or else its title.")],
    k: Length = 10,
    exclude: Exclude = None,
    allow: Allow = None,
    where: Where = None,
    diversity: Diversity = 0,
    as_json: AsJson = False,
) -> None:
    """Show the items that share the most of an item's users."""
    model = pipeline.champion()
    item = title if title in model.contents.items.ids else _found(model, title, as_json)
    rules = {"exclude": exclude or (), "allow": allow, "where": conditions(where)}
    _show(model, model.similar(item, k, diversity=diversity, **rules), as_json)  # type: ignore[arg-type]


def rank(
    candidates: Annotated[list[str], typer.Argument(metavar="ID...", help="The items to order.")],
    user: User = None,
    history: History = None,
    genre: Genre = None,
    context: Context = None,
    exclude: Exclude = None,
    where: Where = None,
    diversity: Diversity = 0,
    explain: Explain = False,
    as_json: AsJson = False,
) -> None:
    """Put the given items in order for a user or a visitor."""
    model = pipeline.champion()
    who = {
        "history": history or (),
        "genres": genre or (),
        "context": dict(map(_assigned, context or ())),
    }
    answer = model.rank(
        candidates,
        user,
        exclude=exclude or (),
        where=conditions(where),
        diversity=diversity,
        explain=explain,
        **who,
    )
    _show(model, answer, as_json)


def batch(
    requests: Annotated[
        typer.FileText, typer.Argument(help="A JSON request on each line, or - to pipe them.")
    ],
) -> None:
    """Print a line of JSON for each request of `recommend`, in order."""
    model = pipeline.champion()
    try:
        asked = [json.loads(line) for line in requests if line.strip()]
    except ValueError as error:
        raise RecmillError(f"a line of {requests.name} is not JSON: {error}") from None
    for answer in model.recommend_batch(asked):
        typer.echo(json.dumps(answer.as_json() | {"model": model.label}))


def search(text: str, k: Length = 10, where: Where = None, as_json: AsJson = False) -> None:
    """Find items by their titles."""
    from pipeline.answering.answers import Recommendations

    model = pipeline.champion()
    _show(
        model,
        Recommendations(model.search(text, k, where=conditions(where)), "titles", {}),
        as_json,
    )


def conditions(given: Many) -> dict[str, Any]:
    """Values of one attribute are alternatives, and its bounds both hold."""
    where: dict[str, Any] = {}
    for condition in given or ():
        if not (found := re.fullmatch(r"(?s)\s*(.+?)\s*(>=|<=|=)\s*(.+)", condition)):
            raise RecmillError(f"--where takes NAME=VALUE, NAME>=N or NAME<=N, not {condition!r}")
        name, relation, value = found.groups()
        if isinstance(where.setdefault(name, [] if relation == "=" else {}), list) != (
            relation == "="
        ):
            raise RecmillError(f"--where takes either values or bounds for {name}, not both")
        if relation == "=":
            where[name].append(value)
        else:
            where[name]["min" if relation == ">=" else "max"] = value
    return where


def _assigned(text: str) -> tuple[str, str]:
    field, equals, value = text.partition("=")
    if not equals:
        raise RecmillError(f"--context takes FIELD=VALUE, not {text!r}")
    return field, value


def _found(model: Recommender, title: str, quietly: bool) -> str:
    """One may like what is out of stock, so nothing is withheld here."""
    from pipeline.cli.tables import show_match

    if not (matches := type(model)(model.contents).search(title, 1)):
        raise RecmillError(f"no title is like {title!r}")
    if not quietly:
        show_match(title, matches[0])
    return matches[0].id


def _show(model: Recommender, answer: Recommendations, as_json: bool) -> None:
    from pipeline.cli.tables import show_list

    if as_json:
        typer.echo(json.dumps(answer.as_json() | {"model": model.label}, indent=2))
    else:
        show_list(answer)
