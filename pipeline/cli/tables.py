"""How the terminal shows lists and versions."""

from typing import TYPE_CHECKING

from rich import box
from rich.table import Column, Table

from pipeline.cli.display import console, printable

if TYPE_CHECKING:
    from pipeline.answering.answers import Entry, Reason, Recommendations, Suggestion

_REASONS = {"contribution": "because of (exact parts)", "similarity": "similar to (not parts)"}


def show_match(typed: str, item: Suggestion) -> None:
    console.print(printable(f"{typed!r} is {_name(item)} (item {item.id})."))


def show_history(user: str, had: list[Entry]) -> None:
    if had:
        console.print(
            printable(f"User {user} has had, latest first: {'; '.join(map(_name, had))}.")
        )


def show_list(answer: Recommendations) -> None:
    for what, names in answer.unknown.items():
        console.print(printable(f"The model does not know {what} {', '.join(map(repr, names))}."))
    headings = [_REASONS[answer.explanation]] if answer.explanation else []
    number, score = (Column(heading, justify="right") for heading in ("#", "score"))
    table = Table(
        number, "title", Column("item", overflow="fold"), score, *headings, box=box.SIMPLE_HEAD
    )
    for rank, item in enumerate(answer, start=1):
        reasons = ["; ".join(map(_name, item.because or ()))] * len(headings)
        cells = str(rank), item.title or "", item.id, f"{item.score:.3f}", *reasons
        table.add_row(*map(printable, cells))
    console.print(f"From {answer.source}", style="bold")
    console.print(table)
    if answer.unranked:
        console.print(printable(f"Unknown or already seen: {', '.join(answer.unranked)}"))


def show_rows(headings: list[str], rows: list[list[str]]) -> None:
    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(printable, row))
    console.print(table)


def _name(item: Entry | Reason | Suggestion) -> str:
    return item.title or item.id
